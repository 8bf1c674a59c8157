//! Building a [`Line`] from runs of text, and writing one with escape sequences.

use troupe_vt::{Line, Run, Shape, Style};

use crate::unicode::Class;

/// Appends `text`, which is one cluster of the given width or else a cell for each character.
pub fn push_run(line: &mut Line, text: &str, cluster: Option<u8>, style: Style, url: Option<&str>) {
    if text.is_empty() {
        return;
    }
    let link = url.map(|url| line.link_to(url));
    line.text.push_str(text);
    let mut push = |len: usize, shape| match line.runs.last_mut() {
        Some(last)
            if cluster.is_none() && (last.shape, last.style, last.link) == (shape, style, link) =>
        {
            last.len += len as u32;
        }
        _ => line.runs.push(Run { len: len as u32, shape, style, link }),
    };
    match cluster {
        Some(width) => push(text.len(), Shape::Cluster(width)),
        None if text.is_ascii() => push(text.len(), Shape::Chars(1)),
        None => text.chars().for_each(|c| {
            push(c.len_utf8(), Shape::Chars(Class::of(c).width().max(1) as u8));
        }),
    }
}

/// Drops trailing blanks in the default style.
pub fn trim(line: &mut Line) {
    let Some(last) = line.runs.last_mut() else { return };
    if (last.shape, last.style, last.link) == (Shape::Chars(1), Style::default(), None) {
        let blanks = line.text.len() - line.text.trim_end_matches(' ').len();
        let blanks = blanks.min(last.len as usize);
        last.len -= blanks as u32;
        line.text.truncate(line.text.len() - blanks);
        line.runs.pop_if(|last| last.len == 0);
    }
}

/// Appends the line with its styles and links, and leaves both switched off. Adds no newline.
pub fn line_to_ansi(line: &Line, out: &mut String) {
    let (mut style, mut link) = (Style::default(), None);
    let mut sgr = Vec::new();
    let mut switch = |out: &mut String, new_style: Style, new_link: Option<u16>| {
        if std::mem::replace(&mut link, new_link) != new_link {
            let url = new_link.and_then(|index| line.links.get(usize::from(index)));
            out.extend(["\x1b]8;;", url.map_or("", String::as_str), "\x1b\\"]);
        }
        if std::mem::replace(&mut style, new_style) != new_style {
            new_style.write_sgr(&mut sgr);
            out.extend(sgr.drain(..).map(char::from));
        }
    };
    let mut rest = line.text.as_str();
    for run in &line.runs {
        let Some((text, after)) = rest.split_at_checked(run.len as usize) else { break };
        switch(out, run.style, run.link);
        out.push_str(text);
        rest = after;
    }
    switch(out, Style::default(), None);
}
