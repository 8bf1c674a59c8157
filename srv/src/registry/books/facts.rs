//! A project's shared facts.

use rusqlite::Params;
use troupe_proto::fact::{Fact, Facts, NewFact, Shared};
use troupe_proto::fail;

use super::{Books, Mailbox, Me, Ruled, category, check_label, within};
use crate::store::Json;

const KEPT: usize = 500;
const MAX_VALUE: usize = 16 << 10;

impl Books<'_> {
    pub fn share(&mut self, me: &Me, facts: Vec<NewFact>) -> Ruled<Shared> {
        if facts.len() > KEPT {
            fail!(TooLarge, "a project keeps {KEPT} facts; share no more than that");
        }
        let admit = |(index, new): (usize, NewFact)| -> Ruled<_> {
            let (NewFact { key, value, id, .. }, which) =
                (new.clone(), format!("fact {}", index + 1));
            check_label(&format!("the key of {which}"), &key)?;
            id.iter().try_for_each(|id| check_label(&format!("the id of {which}"), id))?;
            if key.contains('=') {
                fail!(InvalidParams, "the key of {which} holds `=`; choose another");
            }
            if value.len() > MAX_VALUE {
                fail!(
                    TooLarge,
                    "{which} is over {} KB; put it in a file and share the path",
                    MAX_VALUE >> 10
                );
            }
            let (category, author, at) = (category(new.category)?, me.party, self.now);
            let fact = Fact { key, value, author, category, at, withheld: None };
            self.admit(which, &texts(&fact).each_ref().map(String::as_str))?;
            Ok((id, fact))
        };
        let admitted = facts.into_iter().enumerate().map(admit).collect::<Ruled<Vec<_>>>()?;
        let project = Mailbox::of_project(&me.project);
        let written = self.once(me, |books| {
            let mut written = Vec::new();
            for (id, fact) in admitted {
                let import = |id| {
                    books.run("INSERT OR IGNORE INTO imported_facts VALUES (?, ?)", (&project, id))
                };
                if id.map_or(Ok(1), import)? == 1 {
                    books.run(
                        "INSERT INTO facts VALUES (NULL, ?, ?, ?)",
                        (&project, &me.mailbox, Json(fact)),
                    )?;
                    written.push(books.db.last_insert_rowid());
                }
            }
            let sql = "DELETE FROM facts WHERE id IN
                (SELECT id FROM facts WHERE project = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
            books.run(sql, (&project, KEPT as i64))?;
            Ok(written)
        })?;
        Ok(Shared { written: written.len() })
    }

    pub fn receive(&mut self, me: &Me, budget: Option<usize>) -> Ruled<Facts> {
        const NEW: &str = "project = ?1 AND author != ?2 AND id > (SELECT fact FROM marks WHERE audience = ?1 AND mailbox = ?2)";
        self.join(&me.mailbox, &me.project)?;
        let reader = (&Mailbox::of_project(&me.project), &me.mailbox);
        let ids = self.once(me, |books| {
            let mut fits = fitting(budget);
            let new = books.facts(NEW, reader)?.into_iter().take_while(|(_, fact)| fits(fact));
            let ids: Vec<_> = new.map(|(id, _)| id).collect();
            if let Some(last) = ids.last() {
                let sql = "UPDATE marks SET fact = ? WHERE audience = ? AND mailbox = ?";
                books.run(sql, (last, reader.0, reader.1))?;
            }
            Ok(ids)
        })?;
        let page = self.facts("id IN (SELECT value FROM json_each(?))", [Json(ids)])?;
        let remaining = self.number(&format!("SELECT count(*) FROM facts WHERE {NEW}"), reader)?;
        Ok(self.screened_facts(page, remaining as u64))
    }

    pub fn list_facts(&self, me: &Me, budget: Option<usize>) -> Ruled<Facts> {
        let mut all = self.facts("project = ?", [Mailbox::of_project(&me.project)])?;
        let mut fits = fitting(budget);
        let left_out = all.len() - all.iter().rev().take_while(|(_, fact)| fits(fact)).count();
        Ok(self.screened_facts(all.split_off(left_out), left_out as u64))
    }

    fn facts(&self, condition: &str, params: impl Params) -> Ruled<Vec<(i64, Fact)>> {
        let sql = format!("SELECT id, fact FROM facts WHERE {condition} ORDER BY id");
        self.rows(&sql, params, |row| Ok((row.get(0)?, row.get::<_, Json<Fact>>(1)?.0)))
    }

    fn screened_facts(&self, page: Vec<(i64, Fact)>, remaining: u64) -> Facts {
        let screen =
            |(_, fact)| match self.broken_rule(&texts(&fact).each_ref().map(String::as_str)) {
                None => fact,
                withheld => {
                    let [key, value, category] = Default::default();
                    Fact { key, value, category, withheld, ..fact }
                }
            };
        Facts { facts: page.into_iter().map(screen).collect(), remaining }
    }
}

/// What the policy looks at. The pair may be a secret where neither half is, as `password=…` is.
fn texts(fact: &Fact) -> [String; 4] {
    let Fact { key, value, category, .. } = fact.clone();
    [format!("{key}={value}"), key, value, category]
}

fn fitting(budget: Option<usize>) -> impl FnMut(&Fact) -> bool {
    let mut fits = within(budget.unwrap_or(usize::MAX));
    move |fact| fits(fact.key.len() + fact.value.len())
}
