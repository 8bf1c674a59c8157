//! Agents as an attached user meets them.

use super::*;

#[test]
fn agents_out_of_sight_are_announced_counted_and_one_key_away() {
    let agents = fake();
    let shell = agents.new_block(&[]);
    let [asker, writer] = ["asker", "writer"].map(|name| agents.start(&["--name", name]));
    let host = agents.host(&["attach", &shell]);
    host.wait_text("idle");

    agents.ask(&writer, "@@say the text");
    host.wait_received("writer: finished");
    agents.ok(&["prompt", &asker, "@@bash ls"]);
    host.wait_received("asker: needs you: approve Bash: ls");
    host.wait_text("blocked");

    host.send("\x02a");
    host.wait_text("Do you want to proceed?");
    host.wait_text("2 need you");
    host.send("\x02a");
    host.wait_text("● the text");
    agents.wait_state(&writer, "idle");
    host.wait_text("1 needs you");

    agents.ask(&writer, "@@say in plain sight");
    agents.wait_state(&writer, "idle");
    host.send("\x02a");
    host.wait_text("Do you want to proceed?");
    assert_eq!(String::from_utf8_lossy(&host.received()).matches("writer: finished").count(), 1);
}

#[test]
fn a_prompt_waits_for_a_user_who_is_typing() {
    let agents = fake();
    let block = agents.start(&[]);
    let host = agents.host(&["attach", &block]);
    host.wait_text("? for shortcuts");
    host.send("DRAFT");
    host.wait_text("❯ DRAFT");
    let asked = agents.spawn(&["prompt", &block, "TASK", "--wait"]);
    wait_held(&agents, &block, "draft");
    troupe_dev::wait_until("the typing alone holds it back", || {
        host.send("\x7f");
        agents.json(&["queue", &block])["hold"] == "user_is_typing"
    });
    asked.finish().ok();
    assert_eq!(agents.api.prompts(), ["TASK"]);
}
