//! Tab in zsh and fish. bash is among the tests that need no outside program.

use troupe_dev::Sandbox;

#[test]
fn zsh_and_fish_complete_commands_and_block_names_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".zshrc",
        "PS1='ready '; autoload compinit; compinit -u; source <(troupe completions zsh)\n",
    );
    sandbox.write(
        ".config/fish/config.fish",
        "function fish_prompt; echo 'ready '; end; troupe completions fish | source\n",
    );
    sandbox.new_block(&["--name", "web: $(touch pwned)", "--", "echo", "served"]);
    for shell in ["zsh", "fish"] {
        let block = sandbox.new_block(&["--", shell]);
        sandbox.wait_text(&block, "ready");
        sandbox.ok(&["send", &block, "troupe sho\tw\t", "--enter"]);
        sandbox.wait_text(&block, r#"["echo","served"]"#);
    }
    assert!(!sandbox.home().join("pwned").exists());
}
