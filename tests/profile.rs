//! `FIELDLOOM_PROFILE`. It is read once and prints at exit, so each case runs `workload` in a new process.

use std::process::{Command, Output};
use std::sync::LazyLock;

use fieldloom::Graph;
use fieldloom::prelude::*;

const PROFILE: &str = "FIELDLOOM_PROFILE";
const CELLS: usize = 1000;
const CAN_INSPECT: bool = cfg!(any(feature = "cuda", feature = "wgpu"));

type Line = Field<f32, 1>;

#[func]
fn look_up(table: &Line, k: i32) -> f32 {
    table[k] // gather in a func
}

/// Of these reads, only the marked ones leave neighbouring iterations with distant cells.
#[kernel]
fn reads(grid: &Field<f32, 2>, order: &Field<i32, 1>, pairs: &Field<Vec2, 1>, out: &mut Field<f32, 2>) {
    let table = 0;
    for [i, j] in out.interior(1) {
        let mut sum = grid[[i, j + 1]] + grid[[order[i] % 3, j - 1]] + order[table] as f32;
        for k in 0..out.extent(0) {
            sum += grid[[k, j]] * grid[[i, k]];
        }
        let mut column = j;
        if sum > 0.0 {
            column = j - 1;
        }
        sum += grid[[i, column]]; // after a branch
        sum += grid[[j, i]]; // transposed
        out[[i, j]] = sum + pairs[j].x; // interleaved
    }
}

#[kernel(grad)]
fn permute(x: &Line, order: &Field<i32, 1>, loss: &mut Field<f32, 0>) {
    let mut total = 0.0;
    for k in order.indices() {
        total += look_up(x, order[k]);
    }
    loss[[]] = total;
}

/// The stages between its loops must take effect once, and the second loop's length is the first one's result.
#[kernel]
fn writes(
    order: &Field<i32, 1>,
    calls: &mut Field<i32, 0>,
    bins: &mut Field<i32, 1>,
    next: &mut Field<i32, 0>,
    out: &mut Line,
) {
    calls[[]] += 1;
    println!("between loops");
    let mut count = 0;
    for i in order.indices() {
        bins[order[i] % 4] += 1; // histogram
        count += 1;
    }
    for i in 0..count {
        let slot = next[[]].fetch_add(1); // counter
        out[order[i]] = slot.min(0) as f32; // scatter
    }
}

mod plain {
    use fieldloom::prelude::*;

    #[kernel]
    pub fn scale(pairs: &Field<Vec2, 1>, out: &mut super::Line) {
        for i in out.interior(1) {
            let pair = pairs[i];
            out[i] += pair.x * pairs[i + 1].x;
        }
    }
}

#[kernel]
fn scale(x: &mut Line) {
    let first = x[0];
    for i in x.indices() {
        x[i] *= first;
    }
}

#[test]
#[ignore = "the other tests run it in a child process"]
fn workload() {
    let order = Field::from_fn([CELLS], |[i]| 7 * i % CELLS as i32);
    let pairs = Field::filled([CELLS], Vec2::ONE);
    let mut out = Field::zeros([CELLS]);
    let mut graph = Graph::new(|out: &mut Line| plain::scale(&pairs, out));
    (0..5).for_each(|_| graph.run(&mut out).unwrap());
    out.set([0], 2.0);
    scale(&mut out);
    println!("result: {}", out.get([1]));

    let (grid, mut blurred) = (Field::filled([4, 4], 1.0), Field::zeros([4, 4]));
    reads(&grid, &order, &pairs.to_layout(Layout::Aos).unwrap(), &mut blurred);

    let (mut calls, mut bins, mut next) = (Field::scalar(0), Field::zeros([4]), Field::scalar(0));
    writes(&order, &mut calls, &mut bins, &mut next, &mut out);
    println!("result: {} {:?} {}", calls.get([]), bins.to_vec(), next.get([]));

    // Integers are multiplied by a kernel inside the launch, which must not count again.
    let square = Field::filled([2, 2], 3);
    assert_eq!(matmul(&square, &square).eval().get([0, 0]), 18); // product

    let x = Field::filled([CELLS], 1.0).with_grad();
    let (mut doubled, mut loss) = (Field::zeros([CELLS]), Field::scalar(0.0));
    let tape = Tape::record(|| {
        doubled.assign(&x + &x); // expression
        permute(&doubled, &order, &mut loss);
    });
    tape.backward(&loss).unwrap();
    println!("result: {} {}", loss.get([]), x.grad().get([3]));
}

fn run(profile: Option<&str>) -> Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["workload", "--exact", "--ignored", "--nocapture", "--quiet"]).env_remove(PROFILE);
    command.envs(profile.map(|value| (PROFILE, value))).output().unwrap()
}

static PROFILED: LazyLock<Output> = LazyLock::new(|| run(Some("1")));

fn stderr(output: &Output) -> &str {
    std::str::from_utf8(&output.stderr).unwrap()
}

/// The lines below a heading, cut into columns.
fn table(last_heading: &str) -> Vec<Vec<&'static str>> {
    assert!(PROFILED.status.success(), "{}", stderr(&PROFILED));
    let lines = stderr(&PROFILED).lines().skip_while(|line| !line.ends_with(last_heading)).skip(1);
    let cut = |line: &'static str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    lines.map(cut).take_while(|cells: &Vec<_>| cells.len() > 1).collect()
}

/// Where the first line with this ending is.
fn line_ending(ending: &str) -> String {
    let line = include_str!("profile.rs").lines().position(|line| line.ends_with(ending));
    format!("{}:{}", file!(), line.unwrap() + 1)
}

fn site(comment: &str) -> String {
    line_ending(&format!("// {comment}"))
}

#[test]
fn results_are_the_same_and_only_1_prints() {
    for output in [&run(None), &run(Some("0")), &PROFILED] {
        let stdout = std::str::from_utf8(&output.stdout).unwrap();
        let results: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("result: ")).collect();
        assert_eq!(results, ["10", "1 [250, 250, 250, 250] 1000", "2000 2"], "{}", stderr(output));
        assert_eq!(stdout.matches("between loops").count(), 1);
        assert_eq!(stderr(output).contains("fieldloom profile"), std::ptr::eq(output, &*PROFILED));
    }
}

#[test]
fn each_kernel_has_its_launches_share_and_bytes() {
    let (rows, expression) = (table("device"), format!("tensor assign at {}", site("expression")));
    let number = |cell: &str| cell.trim_end_matches('%').parse::<f64>().unwrap();
    let expected = [
        // Reads one of two members, and reads and writes `out`.
        ("profile::plain::scale", 5, Some(5 * 12 * (CELLS - 2))),
        ("profile::scale", 1, None),
        ("reads", 1, Some(4 * 4 * 4)),
        ("writes", 1, Some(4 * (CELLS + 2 * 4) + 4 * (2 * CELLS + 2))),
        ("permute", 1, Some(8 * CELLS)),
        // Runs the loop again for `total`, and then reads `order` and adds to a gradient.
        ("permute (adjoint)", 1, Some((8 + 12) * CELLS)),
        (&format!("tensor matmul at {}", site("product")), 1, None),
        (&expression, 1, Some(8 * CELLS)),
        (&format!("{expression} (adjoint)"), 1, Some(16 * CELLS)),
    ];
    assert_eq!(rows.len(), expected.len(), "{}", stderr(&PROFILED));
    for (name, launches, bytes) in expected {
        let row = rows.iter().find(|row| row[0] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"));
        let megabytes =
            bytes.filter(|_| CAN_INSPECT).map_or("-".into(), |bytes| format!("{:.3}", bytes as f64 / 1e6));
        assert_eq!(
            [row[1], row[5], row[7]],
            [&launches.to_string(), &megabytes, &Device::default().to_string()],
            "{name}"
        );
    }
    assert!(rows.is_sorted_by(|a, b| number(a[2]) >= number(b[2])));
    assert!((rows.iter().map(|row| number(row[3])).sum::<f64>() - 100.0).abs() <= 0.05 * rows.len() as f64);
}

#[test]
fn costly_accesses_are_listed_and_no_others() {
    if !CAN_INSPECT {
        return assert!(stderr(&PROFILED).contains("need the cargo feature `cuda` or `wgpu`"));
    }
    let is_gpu = Device::default().is_gpu();
    let note = |kernel, comment, what| format!("{kernel} {} {what}", site(comment));
    let mut expected = vec![
        note("reads", "after a branch", "grid gather"),
        note("reads", "transposed", "grid gather"),
        note("reads", "interleaved", "pairs strided"),
        note("permute", "gather in a func", "x gather"),
        note("writes", "histogram", if is_gpu { "bins atomics" } else { "bins private copies" }),
        note("writes", "counter", "next atomics"),
        note("writes", "scatter", "out scatter"),
        "profile::scale unknown, after it reads a `&mut` field outside its loops or has a loop that no GPU could run".into(),
    ];
    let mut found: Vec<_> = table("became").iter().map(|row| row.join(" ")).collect();
    // On the CPU, the width of the lanes decides whether a log is worth its cost.
    let adjoint = |what| note("permute (adjoint)", "gather in a func", what);
    expected.push(adjoint("table gather"));
    if is_gpu {
        expected.push(adjoint("table.grad atomics"));
    } else if found.contains(&adjoint("table.grad log")) {
        expected.push(adjoint("table.grad log"));
    } else {
        let alone = format!(
            "permute (adjoint) {} the loop runs on one thread",
            line_ending("k in order.indices() {")
        );
        expected.extend([adjoint("table.grad scatter"), alone]);
    }
    expected.sort();
    found.sort();
    assert_eq!(found, expected, "{}", stderr(&PROFILED));
}

#[test]
fn an_unknown_value_lists_the_valid_ones() {
    let output = run(Some("yes"));
    let text = "FIELDLOOM_PROFILE is `yes`; set it to one of `0`, `1`, or unset it";
    assert!(!output.status.success() && stderr(&output).contains(text), "{output:?}");
}
