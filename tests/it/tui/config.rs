//! `config.toml`, as a client follows it.

use super::*;

const CUSTOM: &str = r##"
[keys]
prefix = "C-a"
bind = { v = "split-right", d = "none" }
direct = { M-z = "zoom" }

[theme]
accent = "#ff0080"

[ui]
colors = "true"
sidebar = true
mouse = false
"##;

#[test]
fn keys_theme_and_ui_change_when_the_file_is_saved() {
    let desk = Desk::new();
    let saved_in_place = format!("\u{feff}{}", CUSTOM.replace('\n', "\r\n"));
    desk.sandbox.write(desk.sandbox.troupe_home().join("config.toml"), saved_in_place);
    let screen = desk
        .host
        .wait(|screen| screen.contains("▾ home") && !screen.modes.intersects(TermMode::MOUSE_MODE));
    assert!(status(&screen).contains("C-a ? help"));
    assert_eq!(screen.cell_of("home").fg, Color::Spec(Rgb { r: 255, g: 0, b: 128 }));
    desk.host.send("\x01d\x02d");
    desk.app.expect("\x02d");
    desk.host.send("\x01v\x1bz");
    wait_status(&desk.host, "ZOOM 2/2");
}

#[test]
fn a_mistake_names_file_line_and_remedy_and_the_last_good_settings_stay() {
    let desk = Desk::on(sized(160, 24));
    desk.sandbox.config(CUSTOM);
    wait_status(&desk.host, "C-a ? help");
    for (bad, line, remedy) in [
        ("[keys]\nprefix = \"Ctrl+A\"", "config.toml:2:", "C-c"),
        ("\n[keys.bind]\nv = \"spilt\"", "config.toml:3:", "`split-right`"),
        ("[theme]\n\n\naccent = \"pink\"", "config.toml:4:", "#rrggbb"),
    ] {
        desk.sandbox.config(bad);
        desk.host.wait(|screen| screen.contains(line) && screen.contains(remedy));
    }
    let later = attach(&desk.sandbox, &[], sized(160, 24));
    for host in [&desk.host, &later] {
        assert!(status(&host.wait_text("config.toml:4:")).contains("C-a ? help"));
    }
    desk.sandbox.config("");
    assert!(!wait_status(&desk.host, "C-b ? help").contains("config.toml"));
}

#[test]
fn the_default_theme_has_contrast_on_dark_and_light_hosts() {
    let luminance = |Rgb { r, g, b }| {
        let linear = |v: u8| ((f64::from(v) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05
    };
    let mut sandbox = Sandbox::new();
    sandbox.set_env("COLORTERM", "truecolor");
    sandbox.new_block(&["--", "false"]);
    sandbox.new_block(&["--split", "down", "--", "cat"]);
    let grey = |v| Rgb { r: v, g: v, b: v };
    for (foreground, background) in [(grey(0xdd), grey(0x11)), (grey(0x22), grey(0xff))] {
        let host = attach(&sandbox, &[], HostOptions { foreground, background, ..sized(120, 24) });
        host.wait(|screen| {
            let letters = screen.cells.iter().flatten().filter(|cell| cell.c.is_alphanumeric());
            screen.contains("exit 1")
                && letters.into_iter().all(|cell| {
                    let [fg, bg] = [cell.fg, cell.bg].map(|color| match color {
                        Color::Spec(rgb) => luminance(rgb),
                        Color::Named(NamedColor::Foreground) => luminance(foreground),
                        _ => luminance(background),
                    });
                    fg.max(bg) / fg.min(bg) >= 3.0
                })
        });
    }
}

#[test]
fn a_mistake_is_shown_whole_and_goes_when_it_is_undone() {
    let desk = Desk::new();
    desk.sandbox.config("[keys.bind]\nv = \"spilt\"");
    desk.host.wait(|screen| screen.contains("spilt") && screen.contains("force"));
    desk.sandbox.config("");
    wait_gone(&desk.host, "spilt");
}
