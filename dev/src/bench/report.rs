//! Figures, their goals, and the Markdown tables that show them.

use std::collections::BTreeMap;
use std::{fmt, thread};

use super::{Row, Subject, median};

pub struct Figure {
    pub title: &'static str,
    pub goal: Goal,
}

#[derive(Clone, Copy)]
pub enum Goal {
    None,
    AtMost(f64),
    AtLeast(f64),
    AtMostTimes(f64, Subject),
    AtLeastTimes(f64, Subject),
}

impl Goal {
    fn yardstick(self) -> Option<Subject> {
        match self {
            Goal::AtMostTimes(_, subject) | Goal::AtLeastTimes(_, subject) => Some(subject),
            _ => None,
        }
    }

    /// `value` is a ratio if the goal has a yardstick.
    fn is_met_by(self, value: f64) -> Option<bool> {
        match self {
            Goal::None => None,
            Goal::AtMost(limit) | Goal::AtMostTimes(limit, _) => Some(value <= limit),
            Goal::AtLeast(limit) | Goal::AtLeastTimes(limit, _) => Some(value >= limit),
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Goal::None => Ok(()),
            Goal::AtMost(limit) => write!(f, "≤ {limit}"),
            Goal::AtLeast(limit) => write!(f, "≥ {limit}"),
            Goal::AtMostTimes(limit, subject) => write!(f, "≤ {limit} × {subject}"),
            Goal::AtLeastTimes(limit, subject) => write!(f, "≥ {limit} × {subject}"),
        }
    }
}

/// Every run of one row.
pub struct Measured {
    row: &'static Row,
    /// `None` for a run that did not finish.
    runs: BTreeMap<Subject, Vec<Option<Vec<f64>>>>,
}

impl Measured {
    pub(super) fn new(row: &'static Row) -> Self {
        Self { row, runs: BTreeMap::new() }
    }

    pub fn add(&mut self, subject: Subject, values: Option<Vec<f64>>) {
        self.runs.entry(subject).or_default().push(values);
    }

    pub fn failed(&self, subject: Subject) -> bool {
        self.runs.get(&subject).is_some_and(|runs| runs.contains(&None))
    }

    pub fn troupe_finished(&self) -> bool {
        !self.failed(Subject::Troupe)
    }

    fn value(&self, subject: Subject, figure: usize) -> Option<f64> {
        let runs = self.runs.get(&subject)?.iter().map(|run| run.as_ref().map(|run| run[figure]));
        runs.collect::<Option<Vec<_>>>().map(median)
    }

    fn cell(&self, subject: Subject, figure: usize) -> String {
        match self.value(subject, figure) {
            Some(value) => number(value),
            None if self.failed(subject) => "did not finish".into(),
            None => String::new(),
        }
    }

    fn line(&self, index: usize, subjects: &[Subject], with_ratio: bool) -> Vec<String> {
        let Figure { title, goal } = &self.row.figures[index];
        let ours = self.value(Subject::Troupe, index);
        let ratio = goal.yardstick().and_then(|other| Some(ours? / self.value(other, index)?));
        let judged = if goal.yardstick().is_some() { ratio } else { ours };
        let met = match judged.map(|value| goal.is_met_by(value)) {
            Some(Some(true)) => "yes",
            Some(Some(false)) => "**no**",
            Some(None) => "",
            None => "not measured",
        };
        let mut cells = vec![title.to_string()];
        cells.extend(subjects.iter().map(|&subject| self.cell(subject, index)));
        cells.extend(with_ratio.then(|| ratio.map(|r| format!("{r:.2}")).unwrap_or_default()));
        cells.extend([goal.to_string(), met.into()]);
        cells
    }
}

pub fn number(value: f64) -> String {
    let decimals = match value {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

pub fn print(results: &[Measured], subjects: &[Subject]) {
    let (compared, alone): (Vec<_>, Vec<_>) =
        results.iter().partition(|r| !r.row.beside.is_empty());
    print_table(&compared, subjects, true);
    print_table(&alone, &[Subject::Troupe], false);
}

pub fn print_conditions(subjects: &[Subject], quick: bool) {
    let versions: Vec<_> = subjects.iter().filter_map(|subject| subject.version()).collect();
    let cores = thread::available_parallelism().map_or(0, usize::from);
    println!("{}; {cores} {} cores.", versions.join(", "), std::env::consts::ARCH);
    if quick {
        println!("A quick run: every size was a tenth of the one named, so no figure counts.");
    }
}

fn print_table(results: &[&Measured], subjects: &[Subject], with_ratio: bool) {
    if results.is_empty() {
        return;
    }
    let mut header = vec!["Work".to_owned()];
    header.extend(subjects.iter().map(Subject::to_string));
    header.extend(with_ratio.then(|| "Ratio".into()));
    header.extend(["Goal".into(), "Met".into()]);
    println!("| {} |\n|{}", header.join(" | "), "---|".repeat(header.len()));
    for result in results {
        for index in 0..result.row.figures.len() {
            println!("| {} |", result.line(index, subjects, with_ratio).join(" | "));
        }
    }
    println!();
}
