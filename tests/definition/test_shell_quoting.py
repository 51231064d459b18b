"""Rendered commands are given to real shells. In a command here, `%` stands for `{{ params.v }}`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from swale.definition import shell_scanner
from swale.definition.shell_quoting import ENVIRONMENT_BYTES, VARIABLE_BYTES, render_shell
from swale.flow.references import Unresolved

SHELLS = ["dash", "bash"]
SHOW = "show() { printf '<%s>' \"$@\"; }\n"
CODE = "a[$(touch ran)]"
AWKWARD = f'it\'s "a"  `touch ran` $(touch ran) {CODE} * ~ \\ \\n $HOME }} ) & é\n\tEOF\n#; -n\\'

# Each command, and what it prints.
POSIX = {
    "show %": "<%>",
    "show a%b %%": "<a%b><%%>",
    "show '%' 'a % b'": "<%><a % b>",
    'show "%" "a % b"': "<%><a % b>",
    "show '\"%\"' \"'%'\"": "<\"%\"><'%'>",
    "show \\'% \\\"% \"\\\"%\" 'a\\'%": "<'%><\"%><\"%><a\\%>",
    "show \\% \"\\%\" '\\%' \\\\% \"\\\\%\"": "<%><\\%><\\%><\\%><\\%>",
    "show $% \"$%\" '$%' \\$%": "<$%><$%><$%><$%>",
    "x=a; show $x% \"$x%\" ${x}%": "<a%><a%><a%>",
    "show a\\\n% \"b\\\n%\" \\\n %": "<a%><b%><%>",
    "show a#% '#' %#b": "<a#%><#><%#b>",
    "# it's % \"\nshow % # ` % \\\nshow %": "<%><%>",
    "x=%; show \"$x\"": "<%>",
    "export x=% y='%'; show \"$x\" \"$y\"": "<%><%>",
    "x=% sh -c 'cat <<E\n$x\nE'": "%\n",
    "show \"$(show % '%' \"%\")\"": "<<%><%><%>>",
    'show "$(show "$(show %)" ")" \')\')%"': "<<<%>><)><)>%>",
    'show "$( (show %); show %)%"': "<<%><%>%>",
    'show "$(case a in b) ;; a|c) show %;; esac)%"': "<<%>%>",
    'show "$(case a in (a) show %\nesac; show case esac)%"': "<<%><case><esac>%>",
    'show "$(if :; then case a in a) case b in b) show %;; esac;; esac; fi)%"': "<<%>%>",
    'show "$(f() { case a in a) show %; esac; }; f)%"': "<<%>%>",
    'set a; show "$(for x do case a in a) show %;; esac; done)%"': "<<%>%>",
    'show "$(# it\'s ) "\nshow %)%"': "<<%>%>",
    'show "$(show a)#%" $(show a)#%': "<<a>#%><<a>#%>",
    "show ${u:-%.} ${u:-'%'.} ${u:-\"%\".}": "<%.><%.><%.>",
    'show "${u:-%}" "${u:-"%"}" "${u:-${u-%}}" "${u:-\'a\'%}"': "<%><%><%><'a'%>",
    'show "${u:-$(show %)}" "${x:=%}" "$x"': "<<%>><%><%>",
    'x=%end; show "${x#%}"': "<end>",
    "show $((1 << 2)) $(( (1) * (2) ))% ${#}%": "<4><2%><0%>",
    "show `echo \"'\"` % \"`echo a`%\"": "<'><%><a%>",
    "case % in %) show same;; *) show other;; esac": "<same>",
    "case x% in %) show same;; *) show other;; esac": "<other>",
    "for x in % %; do show \"$x\"; done": "<%><%>",
    "[ % = \"%\" ] && show same": "<same>",
    "IFS=a; show %": "<%>",
    "cat <<EOF\n%\n'%' \"%\" \\% $%\nEOF\nshow %": "%\n'%' \"%\" \\% $%\n<%>",
    "cat <<-EOF\n\t%\n\tEOF\nshow '%'": "%\n<%>",
    "cat <<EOF\n$(show %) ${u:-%}\na\\\nEOF\n%\nEOF": "<%> %\naEOF\n%\n",
    "cat <<A; cat <<'B'; cat << C; show %\n%\nA\n'$(\nB\n%\nC\nshow %": "%\n'$(\n%\n<%><%>",
    "cat <<\\E | cat # '\n\"\\\nE\nshow %": '"\\\n<%>',
    'show "$(cat <<EOF\n) \' %.\nEOF\n)%"': "<) ' %.%>",
    "cat <<A\n$(cat <<B\n%.\nB\n)\nA": "%.\n",
    "sh -c 'cat <<E\n$1\nE' sh %": "%\n",
}  # fmt: skip
BASH = {
    "show $'a\\t%\\tb' $'\\%' $\"%\"": "<a\t%\tb><\\%><%>",
    "cat <<< %; cat <<<'%'": "%\n%\n",
    "cat <(show %)": "<%>",
    "[[ % == \"%\" && ( a < b || -n % ) ]] && show %": "<%>",
    "[[ x% == % ]] || show other": "<other>",
    "[[ ab =~ ^(a|c)b$ ]] && show %": "<%>",
    "a=(% '%' # it's\n [5]=%); a[6]=%; a+=(%); show \"${a[@]}\"": "<%><%><%><%><%>",
    "declare -A m=([k]=%); show \"${m[k]}\"": "<%>",
    "f() { local x=%; declare -a a=(%); show \"$x\" \"${a[@]}\"; }; f": "<%><%>",
    "x=a-b; show \"${x/-/%}\"": "<a%b>",
    "(( 1 << 2 )); for ((i = 0; i < 1; i++)); do show % $[1 + 1]; done": "<%><2>",
    'show "$(function f { case a in a) show %;& b) show %;;& esac; }; f)%"': "<<%><%>%>",
    "show a[%] 2>&1": "<a[%]>",
}  # fmt: skip

INTEGERS = {
    "show $((% + 1)) \"$((2*%))\" $((10#%)) $((1%))": "<3><4><2><12>",
    "cat <<E\n$((%))\nE": "2\n",
    "show `echo $((%))`": "<2>",
    "show $(( ${u:-%} ))": "<2>",
    "show $[% + 1]": "<3>",
    "((x = %)); show $x": "<2>",
    "for ((i = 0; i < %; i++)); do show $i; done": "<0><1>",
    "let x=%+1; show $x": "<3>",
    "2>&1 builtin let 'x = %'; show $x": "<2>",
    "[[ % -eq 2 ]] && show yes": "<yes>",
    "[[ a && 1 -lt \"%\" ]] && show yes": "<yes>",
    "a=(x y z); show ${a[%]} \"${a[% - 1]}\"": "<z><y>",
    "a[1 + %]=x; show ${!a[@]}": "<3>",
    "a=([%]=x); show ${!a[@]}": "<2>",
    "declare a[%]=x; show ${!a[@]}": "<2>",
    "a=(x y z); unset 'a[%]'; show ${a[@]}": "<x><y>",
    "s=abcdef; show ${s:%} \"${s:1:%}\"": "<cdef><bc>",
    "declare -i n=%; show $n": "<2>",
    "f() { n=%; }; typeset -i n; f; show $n": "<2>",
    "OPTIND=%; show $OPTIND": "<2>",
}  # fmt: skip

# With CODE in its variable, bash would run `touch` in each of these.
EVALUATED = [
    "n=%; show $((n + 1))",
    "f() { local n=%; [[ $n -gt 0 ]]; }; f",
    "for n in 1 %; do ((n)); done",
    ': "${n:=%}"; show $((n))',
    "n=%; show ${!n}",
    'n=%; read "$n" <<< x',
    "show $(( $(echo %) ))",
    "[[ -v % ]]",
    "test -v %",
    "read % <<< x",
    "a=(1); unset %",
    "printf -v % x",
    "declare %=1",
    "declare -n r=%; show $r",
    "declare -a a='('%')'",
    "a=(); declare a='('%')'",
    "show >&%",
]

FALLBACKS = {
    "show `echo %`": "backticks",
    'show "`echo "%"`"': "backticks",
    "cat <<'EOF'\n%\nEOF": "quoted here-document",
    'cat <<"EOF"\n%\nEOF': "quoted here-document",
    "cat <<E\\OF\n%\nEOF": "quoted here-document",
    "show ${x:=%}": "double quotes",
    "x=%.%; cat <<E\n${x#%.}\nE": "pattern",
    "show $'it\\'s' %": "different ways",
    "show \"${u:-'%'}\"": "different ways",
    "((show a); show %)": "not arithmetic",
    'show "$(time -p case a in a) show %;; esac)"': "unusual place",
    "cat <<%\nx\n%\nshow %": "delimiter",
    "cat <\\\n<E\n%\nE": "line break",
    "show $\\\n(show %)": "line break",
    "cat <<E\nx\n\\\nE\nshow %": "last line",
    "[[ a =~ (a|#) ]] && show %": "comment",
}


def render(command, value):
    return render_shell(command.replace("%", "{{ params.v }}"), {"params": {"v": value}})


def execute(shell, script, variables, cwd):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", **variables}
    done = subprocess.run(
        [shell, "-c", SHOW + script], env=environment, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True
    )
    return os.fsdecode(done.stdout)


def run(shell, command, value, cwd):
    return execute(shell, *render(command, value), cwd)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A directory with a file for a stray glob to match."""
    path = tmp_path_factory.mktemp("shell")
    (path / "file").touch()
    return path


texts = st.lists(
    st.sampled_from(
        [*"'\"`$\\ \t\n\r*?[]{}()<>|&;#~!=%-\x01\x7f", "$(touch ran)", "\nEOF\n", "é", "😀", "\udcff"]
    )
    | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=3)
).map("".join)


@pytest.mark.parametrize(("shell", "cases"), [("dash", POSIX), ("bash", POSIX | BASH)], ids=SHELLS)
@settings(max_examples=20, deadline=None)
@given(value=texts)
@example(value="")
@example(value="*")
@example(value=AWKWARD)
def test_any_text_arrives_unchanged_from_every_quoting_context(shell, cases, folder, value):
    rendered = [render(command, value) for command in cases]
    script = "".join(f"(eval {shlex.quote(command)}); printf '\\0'\n" for command, _ in rendered)
    printed = execute(shell, script, rendered[0][1], folder).split("\0")
    assert dict(zip(cases, printed, strict=False)) == {
        command: output.replace("%", value) for command, output in cases.items()
    }
    assert os.listdir(folder) == ["file"]


def nested(inner):
    """Commands that print the output of `inner` again, each with what it puts around it."""
    wrappers = [
        ('show "$(\n{}\n)%"', "<{}%>"),
        ("x=$( {}\n); show \"$x\" '%'", "<{}><%>"),
        ("case % in\n%) {}\n;; esac; show %", "{}<%>"),
        ('show "${{u:-$( {}\n)}}"', "<{}>"),
        ("( {} # )'\n); show %", "{}<%>"),
        ("if :; then {}\nfi", "{}"),
    ]
    return st.tuples(st.sampled_from(wrappers), inner).map(
        lambda pair: (pair[0][0].format(pair[1][0]), pair[0][1].format(pair[1][1]))
    )


leaves = st.sampled_from(
    [case for case in POSIX.items() if case[0].startswith("show") and "${#}" not in case[0]]
)


@pytest.mark.parametrize("shell", SHELLS)
@settings(max_examples=40, deadline=None)
@given(case=nested(st.recursive(leaves, nested)))
def test_text_arrives_unchanged_from_contexts_within_contexts(shell, folder, case):
    command, output = case
    assert run(shell, command, AWKWARD, folder) == output.replace("%", AWKWARD)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_value_names_the_target_of_a_redirection(shell, tmp_path):
    assert run(shell, "show a > %; show b >>%; cat < %", "a b *;$x", tmp_path) == "<a><b>"
    assert os.listdir(tmp_path) == ["a b *;$x"]


@pytest.mark.parametrize("shell", SHELLS)
def test_references_inside_the_authors_own_quotes_keep_their_meaning(shell, folder):
    scope = {"partition": "20260915", "upstream": {"up": {"rows": 3, "url": "http://h/a?b=1&c=2"}}}
    command = """
        printf '{"day": "{{ partition }}", "rows": {{ upstream.up.rows }}}'
        show --vars '{"day": "{{ partition }}"}' $(( {{ upstream.up.rows }} * 2 )) '{{ upstream.up.url }}'
    """
    assert execute(shell, *render_shell(command, scope), folder) == (
        '{"day": "20260915", "rows": 3}<--vars><{"day": "20260915"}><6><http://h/a?b=1&c=2>'
    )


@pytest.mark.parametrize("shell", SHELLS)
def test_the_safe_forms_in_the_manual_print_the_value(shell, folder):
    page = (Path(__file__).parents[2] / "docs" / "templates.md").read_text()
    forms = re.search(r"(?s)### Safe forms.*?```sh\n(.*?)```", page)[1]
    command, variables = render_shell(forms, {"params": {"text": AWKWARD + " %s"}})
    variables["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    assert execute(shell, command, variables, folder) == f"{AWKWARD} %s\n" * forms.count("{{")


@pytest.mark.parametrize(("command", "output"), INTEGERS.items())
def test_arithmetic_takes_integers_and_nothing_else(command, output, folder):
    assert run("bash", command, 2, folder) == output
    for value in (CODE, "x", "1.5", "1+1", "", "2\n", "٢"):
        with pytest.raises(Unresolved, match=r"`params\.v` must be an integer"):
            render(command, value)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_negative_number_does_not_join_the_sign_before_it(shell, folder):
    assert run(shell, "n=5; show $((n-%)) $((%))", -3, folder) == "<8><-3>"


def test_a_negative_offset_counts_from_the_end(folder):
    assert run("bash", "s=abcdef; show ${s:%}", -2, folder) == "<ef>"


@pytest.mark.parametrize("command", EVALUATED)
def test_a_value_that_bash_would_run_is_refused(command, tmp_path):
    harmless, variables = render(command, "x")
    execute("bash", harmless, dict.fromkeys(variables, CODE), tmp_path)
    assert (tmp_path / "ran").exists()
    with pytest.raises(Unresolved, match=r"`params\.v` may"):
        render(command, CODE)


def test_harmless_text_may_reach_arithmetic_through_a_variable_or_a_program(folder):
    command = "t=%; show $((10#${t:11:2} + 1)) $(( $(echo % | wc -c) ))"
    assert run("bash", command, "2026-09-15T08:00:00+02:00", folder) == "<9><26>"


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("value", ["08", "010", "-010", "00", "0"])
def test_an_integer_with_leading_zeros_is_decimal_in_arithmetic(shell, value, folder):
    number = int(value)
    shown = run(shell, "show $((% + 1)) $((1-%)) $(( 2 * (%) )) %", value, folder)
    assert shown == f"<{number + 1}><{1 - number}><{2 * number}><{value}>"


def test_zeros_stay_where_a_value_does_not_begin_a_number(folder):
    command = "x=1; declare -A m=([010]=key); show $((1%)) $((${x}%)) $((8#%)) $((%%)) ${m[%]}"
    assert run("bash", command, "010", folder) == "<1010><1010><8><10010><key>"


def test_an_associative_array_takes_a_plain_key(folder):
    command = "declare -A m=([eu-1]=x); show ${m[%]}"
    assert run("bash", command, "eu-1", folder) == "<x>"
    with pytest.raises(Unresolved, match="array key"):
        render(command, CODE)


def test_a_number_bounds_a_range(folder):
    assert run("bash", "show {1..%}", 3, folder) == "<1><2><3>"


@pytest.mark.parametrize(("command", "advice"), FALLBACKS.items())
def test_only_plain_text_passes_where_quoting_is_not_ensured(command, advice, folder):
    assert "Ab_9-.z" in run("bash", command, "Ab_9-.z", folder)
    for value in ("a b", "$x", "é", "a\n", "a/b"):
        with pytest.raises(Unresolved, match=f"only letters, digits and `_-.`.*{advice}"):
            render(command, value)


def test_an_empty_value_is_refused_where_it_could_vanish_as_an_argument(folder):
    with pytest.raises(Unresolved, match="may not be empty"):
        render("show `show % b`", "")
    assert run("dash", "cat <<'E'\n%\nE", "", folder) == "\n"


@pytest.mark.parametrize(
    ("command", "value"),
    [
        ("cat <<'EOF'\n%\ntouch ran\nEOF", "EOF"),
        ("cat <<-'EOF'\n\tE%\ntouch ran\nEOF", "OF"),
        ("x=$(cat <<'EOF'\n%)\ntouch ran\nEOF\n)", "EOF"),
        ("x=`cat <<EOF\n%\ntouch ran\nEOF\n`", "EOF"),
        ("show $'\\''; cat <<EOF\n%\ntouch ran\nEOF", "EOF"),
    ],
)
def test_a_value_cannot_end_a_here_document(command, value):
    render(command, "other")
    with pytest.raises(Unresolved, match="would end the here-document"):
        render(command, value)


@pytest.mark.parametrize("command", ["show `show $%`", "show `show $a%`", "show $(($%))"])
def test_a_value_cannot_name_a_variable_by_following_a_dollar(command):
    with pytest.raises(Unresolved, match="cannot be used here"):
        render(command, 1)


@pytest.mark.parametrize("command", ["show '%", 'show "%', "show $(show %", "show % )", "show ${u:-%"])
def test_a_malformed_command_says_what_is_open(command):
    with pytest.raises(Unresolved, match=r"not closed|closes nothing"):
        render(command, "a b")


def test_raw_text_is_code_and_bears_on_the_quoting_after_it(folder):
    scope = {"params": {"words": "a b '", "v": "c d"}}
    rendered = render_shell("show {{ params.words | raw }}{{ params.v }}'", scope)
    assert execute("dash", *rendered, folder) == "<a><b><c d>"


def test_each_reference_has_one_variable_and_the_command_holds_no_value():
    scope = {"params": {"a": "secret", "b": {"k": [1]}}}
    assert render_shell("x {{ params.a }} {{ params.b }} {{params.a}}", scope) == (
        'x "${SWALE_VALUE_1}" "${SWALE_VALUE_2}" "${SWALE_VALUE_1}"',
        {"SWALE_VALUE_1": "secret", "SWALE_VALUE_2": '{"k":[1]}'},
    )


def test_a_command_without_references_is_left_alone():
    assert render_shell('echo \'{{ "{{" }}.Id}}', {}) == ("echo '{{.Id}}", {})


@pytest.mark.parametrize(("value", "message"), [("a\0b", "NUL"), ("\ud800", "not valid Unicode")])
def test_text_that_no_process_can_be_given_is_refused(value, message):
    with pytest.raises(Unresolved, match=message):
        render("show %", value)


@pytest.mark.parametrize("value", ["'" * VARIABLE_BYTES, "a" * ENVIRONMENT_BYTES], ids=["any", "plain"])
def test_the_largest_value_arrives(value, folder):
    assert run("dash", "show %", value, folder) == f"<{value}>"


@pytest.mark.parametrize("value", ["é" * VARIABLE_BYTES, "a" * (ENVIRONMENT_BYTES + 1)], ids=["any", "plain"])
def test_an_oversized_value_is_refused_with_advice(value):
    with pytest.raises(Unresolved, match=r"too large.*SWALE_INPUTS_FILE"):
        render("show %", value)


def test_a_command_is_scanned_once(monkeypatch):
    scanned = []
    scan = shell_scanner.scan
    monkeypatch.setattr(shell_scanner, "scan", lambda text: scanned.append(text) or scan(text))
    assert [render("once %", n)[1]["SWALE_VALUE_1"] for n in range(3)] == ["0", "1", "2"]
    assert len(scanned) == 1
