//! The sessions that editors and the like report.

use std::path::Path;
use std::time::Duration;

use troupe_proto::presence::{ReportSession, Session, SessionEvent, Sessions};
use troupe_proto::units::Timestamp;

use super::{Books, Mailbox, Ruled, check_label, ms};

const EXPIRY: Duration = Duration::from_secs(180);

impl Books<'_> {
    /// The latest report always leaves a row, which is what tells "none open" from "never reported".
    pub fn report_session(&mut self, project: &Path, report: &ReportSession) -> Ruled<Sessions> {
        let ReportSession { event, source, workspace, id } = report;
        check_label("a source", source)?;
        check_label("a session's id", id)?;
        let expires = if *event == SessionEvent::Close { self.now } else { self.now + EXPIRY };
        let of = Mailbox::of_project(project);
        self.run("DELETE FROM sessions WHERE project = ? AND expires <= ?", (&of, ms(self.now)))?;
        let row = (&of, source, workspace.display().to_string(), id, ms(expires));
        self.run("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)", row)?;
        self.sessions(project)
    }

    pub fn sessions(&self, project: &Path) -> Ruled<Sessions> {
        let sql = "SELECT source, workspace, id, expires FROM sessions WHERE project = ?";
        let mut open = self.rows(sql, [Mailbox::of_project(project)], |row| {
            let (source, workspace, id, expires): (_, String, _, i64) = row.try_into()?;
            Ok(Session {
                source,
                workspace: workspace.into(),
                id,
                expires: Timestamp(expires as u64),
            })
        })?;
        let reported = !open.is_empty();
        open.retain(|session| session.expires > self.now);
        Ok(Sessions { reported, open })
    }
}
