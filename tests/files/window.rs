//! Windows on a display of the test's own, which Xvfb draws into a file and `xdotool` drives.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fieldloom::picture::{Animation, Key, Picture, Window};
use fieldloom::prelude::*;

use crate::{Scratch, assert_refused, say_skipped};

const WIDTH: usize = 64;
const HEIGHT: usize = 32;
const SCREEN: &str = "SCREEN_FILE";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Unlike `kill`, this lets it remove its socket.
        _ = Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
        _ = self.0.wait();
    }
}

fn run_child(test: &str, variables: &[(&str, &str)]) {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([test, "--exact", "--ignored"]).env_remove("DISPLAY").envs(variables.iter().copied());
    let output = child.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("1 passed"),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn a_window_shows_pictures_and_hears_the_mouse_and_keys() {
    if ["Xvfb", "xdotool"].iter().any(|program| Command::new(program).arg("-help").output().is_err()) {
        return say_skipped("Xvfb or xdotool is not installed, so no window was opened");
    }
    let scratch = Scratch::new();
    let mut server = Command::new("Xvfb");
    server.args([
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        &format!("{WIDTH}x{HEIGHT}x24"),
        "-fbdir",
    ]);
    let mut server =
        Server(server.arg(scratch.path("")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let number = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let screen = scratch.path("Xvfb_screen0");
    run_child(
        "window::on_a_display",
        &[("DISPLAY", &format!(":{number}")), (SCREEN, screen.to_str().unwrap())],
    );
}

#[test]
fn without_a_display_a_window_is_refused_and_a_preview_writes_its_file() {
    run_child("window::on_no_display", &[(SCREEN, "")]);
}

/// The file ends with the screen's pixels.
fn on_screen(row: usize, column: usize) -> [u8; 3] {
    let bytes = std::fs::read(std::env::var_os(SCREEN).unwrap()).unwrap();
    let pixel = &bytes[bytes.len() - 4 * ((HEIGHT - row) * WIDTH - column)..];
    [pixel[2], pixel[1], pixel[0]]
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60));
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn on_a_display() {
    let Some(_) = std::env::var_os(SCREEN) else { return };
    let act =
        |words: &str| assert!(Command::new("xdotool").args(words.split(' ')).status().unwrap().success());
    let mut picture = Picture::new(WIDTH / 2, HEIGHT / 2, [10, 20, 30]);
    picture.dot(vec2(0.25, 0.75), 3.0, [250, 100, 0]);
    let mut window = Window::open("<a \"title\">\0", WIDTH, HEIGHT).unwrap();
    let mut until =
        |holds: &dyn Fn(&Window) -> bool| eventually(|| window.show(&picture).is_ok() && holds(&window));

    until(&|window| {
        window.is_open() && on_screen(8, 16) == [250, 100, 0] && on_screen(24, 16) == [10, 20, 30]
    });
    act("mousemove 48 4 mousedown 1 keydown Left");
    until(&|window| {
        window.is_down(Key::MouseLeft) && window.is_down(Key::Left) && !window.is_down(Key::MouseRight)
    });
    until(&|window| window.mouse() == Some(vec2(48.5 / 64.0, 27.5 / 32.0)));
    act("mouseup 1 keyup Left");
    until(&|window| !window.is_down(Key::MouseLeft) && !window.is_down(Key::Left));
    for (name, symbol) in [("q", 'q'), ("7", '7'), ("space", ' ')] {
        act(&format!("key {name}"));
        until(&|window| window.was_pressed(Key::Char(symbol)));
        until(&|window| !window.was_pressed(Key::Char(symbol)));
    }
    assert_refused(window.show(&Picture::new(0, 4, [0; 3])), &["0 by 4"]);

    let scratch = Scratch::new();
    let mut animation = Animation::create(scratch.path("a.gif"), 25).unwrap().with_preview("preview");
    eventually(|| {
        animation.add(&Picture::new(WIDTH, HEIGHT, [0, 200, 0])).is_ok() && on_screen(24, 16) == [0, 200, 0]
    });
}

#[test]
#[ignore = "another test runs it in a child process"]
fn on_no_display() {
    let Some(_) = std::env::var_os(SCREEN) else { return };
    assert_refused(Window::open("none", 8, 8), &["display", "DISPLAY"]);
    let scratch = Scratch::new();
    let mut animation = Animation::create(scratch.path("a.gif"), 25).unwrap().with_preview("none");
    animation.add(&Picture::new(3, 2, [9; 3])).unwrap();
    animation.finish().unwrap();
    assert_eq!(Field::<u8, 2>::load_image(scratch.path("a.gif")).unwrap().to_vec(), [9; 6]);
}
