//! What is stored of ambient calls: outcomes, spend, and the switches that commands have set.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rusqlite::{Connection, Result, params};
use troupe_proto::ambient::{AmbientInfo, Outcome, Purpose, Spend, Times, Usage};

use crate::store::Json;

/// Counts a call before it is made, so that no crash lets one go uncounted. `None` over the cap,
/// and otherwise whether it is the first ever.
pub fn reserve(db: &Connection, cap: u64) -> Result<Option<bool>> {
    let first =
        db.query_row("SELECT count(*) = 0 FROM ambient_days WHERE calls > 0", [], |row| {
            row.get(0)
        })?;
    db.execute("INSERT OR IGNORE INTO ambient_days (day) VALUES (date('now', 'localtime'))", [])?;
    let sql = "UPDATE ambient_days SET calls = calls + 1 WHERE day = date('now', 'localtime') AND calls < ?";
    Ok((db.execute(sql, [i64::try_from(cap).unwrap_or(i64::MAX)])? == 1).then_some(first))
}

pub fn spend(db: &Connection, usage: Usage) -> Result<usize> {
    let tokens = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
    db.execute(
        "UPDATE ambient_days SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?,
         cost_usd = cost_usd + ? WHERE day = (SELECT max(day) FROM ambient_days)",
        params![tokens(usage.input_tokens), tokens(usage.output_tokens), usage.cost_usd],
    )
}

pub fn count(
    db: &Connection,
    purpose: Purpose,
    outcome: Outcome,
    queued: Duration,
    ran: Duration,
) -> Result<usize> {
    db.prepare_cached(
        "INSERT INTO ambient_outcomes VALUES (?, ?, 1, ?3, ?4)
         ON CONFLICT DO UPDATE SET count = count + 1, queue_ms = queue_ms + ?3, run_ms = run_ms + ?4",
    )?
    .execute(params![Json(purpose), Json(outcome), queued.as_millis() as i64, ran.as_millis() as i64])
}

/// `None` stands for every purpose.
pub fn switched_off(db: &Connection) -> Result<BTreeSet<Option<Purpose>>> {
    db.prepare("SELECT purpose FROM ambient_off")?
        .query_map([], |row| row.get(0).map(|Json(purpose)| purpose))?
        .collect()
}

pub fn switch(db: &Connection, purpose: Option<Purpose>, on: bool) -> Result<usize> {
    let sql = if on {
        "DELETE FROM ambient_off WHERE purpose = ?"
    } else {
        "INSERT OR IGNORE INTO ambient_off VALUES (?)"
    };
    db.execute(sql, [Json(purpose)])
}

pub fn report(
    db: &Connection,
    enabled: bool,
    daily_cap: u64,
    last_trouble: Option<String>,
) -> Result<AmbientInfo> {
    let number =
        |row: &rusqlite::Row, column: usize| row.get::<_, i64>(column).map(i64::unsigned_abs);
    let mut outcomes = BTreeMap::<Purpose, BTreeMap<_, _>>::new();
    let mut counts = db.prepare("SELECT purpose, outcome, count FROM ambient_outcomes")?;
    for row in counts.query_map([], |row| Ok((row.get(0)?, row.get(1)?, number(row, 2)?)))? {
        let (Json(purpose), Json(outcome), count) = row?;
        outcomes.entry(purpose).or_default().insert(outcome, count);
    }
    let times = db
        .prepare("SELECT purpose, sum(queue_ms) / sum(count), sum(run_ms) / sum(count) FROM ambient_outcomes GROUP BY 1")?
        .query_map([], |row| {
            Ok((row.get::<_, Json<Purpose>>(0)?.0, Times { queue_ms: number(row, 1)?, run_ms: number(row, 2)? }))
        })?
        .collect::<Result<_>>()?;
    let usage = |days: &str| {
        let sums = "total(calls), total(input_tokens), total(output_tokens), total(cost_usd)";
        db.query_row(&format!("SELECT {sums} FROM ambient_days WHERE {days}"), [], |row| {
            let whole = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
            Ok(Usage {
                calls: whole(0)?,
                input_tokens: whole(1)?,
                output_tokens: whole(2)?,
                cost_usd: row.get(3)?,
            })
        })
    };
    let spend =
        Spend { total: usage("true")?, today: usage("day = date('now', 'localtime')")?, daily_cap };
    Ok(AmbientInfo { enabled, outcomes, times, spend, last_trouble })
}
