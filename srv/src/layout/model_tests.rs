//! The layout's rules, by example and under random edits.

use troupe_proto::layout::Axis;

use super::*;

fn project(folder: &str, repository: bool) -> Spot {
    Spot::Project { folder: folder.into(), repository: repository.then(|| folder.into()) }
}

fn names(model: &Model) -> Vec<(&str, usize)> {
    model.layout.workspaces.iter().map(|space| (space.name.as_str(), space.tabs.len())).collect()
}

#[test]
fn each_repository_is_a_workspace_and_a_plain_folder_joins_the_one_above() {
    let mut model = Model::default();
    let spots = [
        ("/home/u", false),
        ("/home/u/api", true),
        ("/home/u/notes", false),
        ("/srv/api", true),
        ("/home/u/api", true),
    ];
    for (id, (folder, repository)) in (1..).zip(spots) {
        model.place(BlockId(id), &project(folder, repository)).unwrap();
    }
    assert_eq!(names(&model), [("u", 2), ("api", 2), ("api 2", 1)]);
    model.prune(|block| block != BlockId(4));
    assert_eq!(names(&model), [("u", 2), ("api", 2)]);
}

#[test]
fn a_push_moves_the_divider_by_exactly_that_many_cells() {
    let (mut model, [a, b]) = (Model::default(), [1, 2].map(BlockId));
    model.place(a, &project("/p", true)).unwrap();
    model.place(b, &Spot::Beside(a, Side::Right)).unwrap();
    for cols in (20..60).rev() {
        model.push(b, Side::Left, 1, model.area()).unwrap();
        assert_eq!(model.size_of(a), Some(Size { cols, rows: 39 }));
        assert_eq!(model.size_of(b), Some(Size { cols: 119 - cols, rows: 39 }));
    }
}

#[test]
fn after_any_edits_each_block_has_one_pane_and_panes_fill_their_tab() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut model, mut alive) = (Model::default(), vec![BlockId(1)]);
        model.place(alive[0], &project("/p", true)).unwrap();
        for id in (2..40).map(BlockId) {
            let [a, b] = [(); 2].map(|()| alive[rng.usize(..alive.len())]);
            let side = [Side::Left, Side::Right, Side::Up, Side::Down][rng.usize(..4)];
            let preset = [Preset::Even, Preset::Columns, Preset::Rows, Preset::Main, Preset::Tiled]
                [rng.usize(..5)];
            let mut next = model.clone();
            let edited = match rng.u8(..10) {
                0..3 => next.place(id, &Spot::Beside(a, side)).map(|()| alive.push(id)),
                3 => next.place(a, &Spot::Beside(b, side)),
                4 => next.place(a, &Spot::Named(format!("n{}", rng.u8(..3)), "/".into())),
                5 => next.swap(a, b),
                6 => next.push(a, side, rng.u16(..200), Size::DEFAULT),
                7 => next.arrange(a, preset),
                8 => next.move_tab(a, rng.usize(1..5)),
                _ => {
                    alive.retain(|block| *block != a || a == b);
                    next.prune(|block| alive.contains(&block));
                    Ok(())
                }
            };
            if edited.is_ok() {
                model = next;
            }
            let mut placed = model.layout.blocks();
            placed.sort();
            assert_eq!(placed, alive, "seed {seed}");
            let area = Size { cols: rng.u16(2..90), rows: rng.u16(1..30) };
            for (_, tab) in model.layout.tabs() {
                assert!(tab.root.contains(tab.focus), "seed {seed}");
                let arranged = tab.root.arrange(Rect::of(area));
                let titled = arranged.panes.iter().map(|pane| {
                    let title = u16::from(pane.titled);
                    Rect {
                        y: pane.body.y.saturating_sub(title),
                        rows: pane.body.rows + title,
                        ..pane.body
                    }
                });
                let columns =
                    arranged.dividers.iter().filter(|divider| divider.axis == Axis::Columns);
                let parts: Vec<_> = titled.chain(columns.map(|divider| divider.line)).collect();
                let (col, row) = (rng.u16(..area.cols), rng.u16(..area.rows));
                if tab.root.fits(area) {
                    assert!(
                        arranged.panes.iter().all(|pane| pane.body.size().checked().is_ok()),
                        "seed {seed}"
                    );
                    assert_eq!(
                        parts.iter().filter(|part| part.contains(col, row)).count(),
                        1,
                        "seed {seed}"
                    );
                    assert_eq!(
                        parts.iter().map(|part| part.cols * part.rows).sum::<u16>(),
                        area.cols * area.rows
                    );
                }
            }
        }
    }
}
