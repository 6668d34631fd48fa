//! The scripts for shells.

use crate::user::User;

#[test]
fn each_shell_gets_a_script_with_the_commands_and_flags() {
    let user = User::new();
    for shell in ["bash", "elvish", "fish", "PowerShell", "zsh"] {
        let script = user.ack(&format!("completions {shell}")).ok();
        assert!(script.contains("write-off") && script.contains("ask-above"), "{shell}");
    }
    let json = user.ack("completions bash --json").json(0);
    assert_eq!(json["script"], user.ack("completions bash").out);
    user.ack("completions csh").fails(2, "bash");
}

#[cfg(unix)]
#[test]
fn bash_completes_a_flag() {
    let user = User::new();
    user.write("ack.bash", user.ack("completions bash").out);
    let press_tab = r#"source "$0"; COMP_WORDS=(ack call --bud); COMP_CWORD=2
        _ack ack --bud call; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    let output = bash.args(["-c", press_tab]).arg(user.path("ack.bash")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--budget\n", "{output:?}");
}
