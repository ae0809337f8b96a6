//! Starts this program again on several ranks of this machine, which talk by shared memory and loopback only.

use std::io::Write;
use std::process::Command;

/// `None`, and a note that something was skipped, if ranks cannot be had.
pub fn this_program(ranks: usize, options: &[&str]) -> Option<Command> {
    let says = |program: &str, option: &str| {
        Command::new(program)
            .arg(option)
            .output()
            .map_or(String::new(), |output| String::from_utf8_lossy(&output.stdout).into())
    };
    let lack = match cfg!(feature = "mpi") {
        true => (!says("mpirun", "--version").contains("Open MPI"))
            .then_some("Open MPI's `mpirun` is not installed"),
        false => Some("the feature `mpi` is off"),
    };
    if let Some(lack) = lack {
        // Not `eprintln!`, which the test harness would hide.
        std::io::stderr()
            .write_all(format!("skipped: {lack}, so nothing ran on several ranks\n").as_bytes())
            .unwrap();
        return None;
    }
    let mut job = Command::new("mpirun");
    job.args(["-n", &ranks.to_string(), "--oversubscribe"]).args(options);
    if says("id", "-u").trim() == "0" {
        job.arg("--allow-run-as-root");
    }
    let settings = [
        ("plm", "isolated"),
        ("pml", "ob1"),
        ("btl", "self,vader"),
        ("oob_tcp_if_include", "lo"),
        // Containers may forbid reading another process's memory.
        ("btl_vader_single_copy_mechanism", "none"),
        // Without this, a job that fails lingers for two seconds.
        ("odls_base_sigkill_timeout", "0"),
    ];
    for (name, value) in settings {
        job.args(["--mca", name, value]);
    }
    // These parts of hwloc would look for displays and GPUs.
    job.env("HWLOC_COMPONENTS", "-gl,-opencl").arg(std::env::current_exe().unwrap());
    Some(job)
}

/// Runs one ignored test. A job that hangs is ended.
#[allow(dead_code)]
pub fn this_test(ranks: usize, test: &str) -> Option<Command> {
    let mut job = this_program(ranks, &["--bind-to", "none", "--timeout", "300"])?;
    job.args([test, "--exact", "--ignored", "--nocapture"]);
    Some(job)
}
