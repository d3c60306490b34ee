import shlex

from support import ASCENDC, ascendc_command, run_command


def test_a_shell_can_adopt_the_environment_once(tmp_path):
    adopt = f'eval "$({shlex.join(ASCENDC)} env)"'
    script = f'{adopt}; first=$PATH; {adopt}; [ "$first" = "$PATH" ] && bisheng --version && echo "$ASCEND_HOME_PATH"'
    cache = str(tmp_path / "it's a $cache")
    version, home = run_command("sh", "-c", script, ASCENDC_CACHE=cache).splitlines()
    assert "ascendc cc" in version
    assert home == ascendc_command("env", "ASCEND_HOME_PATH", ASCENDC_CACHE=cache).strip()
    assert "It sets:" in ascendc_command("env", "HOME", status=1)
