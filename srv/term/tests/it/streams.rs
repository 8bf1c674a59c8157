//! Output to test with: recordings of real programs, and seeded noise.

use fastrand::Rng;

/// Each ran at 80x24 with `TERM=xterm-256color`, and was typed at: scrolling, searching, editing.
pub const RECORDINGS: [(&str, &[u8]); 7] = [
    ("bash", include_bytes!("../recordings/bash.raw")),
    ("htop", include_bytes!("../recordings/htop.raw")),
    ("less", include_bytes!("../recordings/less.raw")),
    ("tmux", include_bytes!("../recordings/tmux.raw")),
    ("top", include_bytes!("../recordings/top.raw")),
    ("vim", include_bytes!("../recordings/vim.raw")),
    ("zsh", include_bytes!("../recordings/zsh.raw")),
];

pub fn pick<'a>(rng: &mut Rng, choices: &'a str) -> &'a str {
    rng.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
}

/// Every kind of text and sequence that the terminal knows, in any order, some of it broken.
pub fn noise(rng: &mut Rng, pieces: usize) -> Vec<u8> {
    const TEXT: &str = "a word a-rather-longer-word 中 中文字 é e\u{301} \u{301} ⚠ \u{fe0f} 👩 \u{200d} \
        💻 🇩 🇪 \u{1112} \u{1161} \u{600} \u{c26}\u{c4d} \u{c2f} \u{9b} \r\n \r\n \n \r \t \x08 \x0e \x0f \x18";
    const ESCAPES: &str = "7 8 D E H M c (0 (B )0 #8 = P$qm\x1b\\ P+q5463\x1b\\ _Gi=1\x1b\\ ] [ P";
    const COMMANDS: &str = "0;title 2;中 4;1;#123456 4;1;? 104 7;file:///a%20b 8;;http://a 8;;http://b \
        8;; 9;hi 9;4;1;5 11;? 12;#fff 52;c;aGk= 99;d=0;a 99;p=body;b 133;A 133;A;redraw=last 133;C \
        133;D;1;troupe=k 7501;state=working:id=a 7501;state=done 7501;state=clear";
    const MODES: &str = "1 6 7 7 25 45 47 69 69 1000 1006 1048 1049 2004 2026 2048";
    const STYLES: &str = "0 0 1 4:3 7 31 44 38;5;200 48;2;1;2;3 58:2::1:2:3 38;2 38:5";
    let mut out = Vec::new();
    for _ in 0..pieces {
        let piece = match rng.u8(..20) {
            ..8 => pick(rng, TEXT).to_owned(),
            8 => " ".repeat(rng.usize(..5)),
            9 => format!("\x1b{}", pick(rng, ESCAPES)),
            10 => format!("\x1b]{}{}", pick(rng, COMMANDS), pick(rng, "\x07 \x1b\\")),
            11 => format!("\x1b[?{}{}", pick(rng, MODES), pick(rng, "h h l l s r $p")),
            12 | 13 => format!("\x1b[{}m", pick(rng, STYLES)),
            14 => format!("\x1b[{}", pick(rng, ">5u <u ?u >4;2m !p 22t 23t 6n 4h 4l 65535S 300b")),
            15 => {
                out.push(rng.u8(..));
                continue;
            }
            _ => {
                let action = pick(rng, "@ A B C D E F G H H I J K L M P S T X Z b d g r s u");
                let second = pick(rng, "  ;2 ;5 ;9 ;99999");
                format!("\x1b[{}{second}{action}", rng.u8(..7))
            }
        };
        out.extend(piece.bytes());
    }
    out
}
