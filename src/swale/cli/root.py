"""The `swale` command: which subcommands there are, and what becomes of their errors."""

from importlib import import_module

import click

from swale import __version__
from swale.cli import INTERRUPTED
from swale.cli.streams import ReaderGone, complain, err, prepare_streams
from swale.errors import DefinitionError, SwaleError, did_you_mean

_SECTIONS = {
    "Write and run a graph": ["init", "validate", "graph", "run", "backfill", "schema"],
    "See how things stand": ["status", "why", "logs", "output", "assets", "backfills", "queues", "ui"],
    "Leave it to a daemon": ["publish", "unpublish", "daemon", "start", "rerun", "cancel", "schedule"],
    "Look after it": ["notify", "store"],
}
_SHARED_MODULES = {"unpublish": "publish", "start": "requests", "rerun": "requests", "cancel": "requests"}
_CLOSED_PIPE = 141
"""What a shell reports for a program that SIGPIPE has ended."""


class _Commands(click.Group):
    """Imports a command when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"swale.cli.commands.{_SHARED_MODULES.get(cmd_name, cmd_name)}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            ctx.fail(f"there is no command `{args[0]}`{did_you_mean(args[0], names)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:9}", each.get_short_help_str(99)) for each in commands])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, "-V", "--version", message="swale %(version)s")
def swale() -> None:
    """Scheduled, dependency-ordered asset graphs with partitions and backfills.

    Begin with `swale init`. `swale COMMAND -h` describes a command.
    """


def invoke() -> int:
    """Run the command. Only a bug in swale leaves a traceback."""
    prepare_streams()
    try:
        code: int | None = swale.main(prog_name="swale", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        err.line(error.format_message())
        return 2
    except click.UsageError as error:
        complain(error.format_message())
        if error.ctx is not None:
            err.line(f"\n{error.ctx.get_usage()}\nSee `{error.ctx.command_path} --help`.")
        return 2
    except click.Abort:
        return INTERRUPTED
    except ReaderGone:
        return _CLOSED_PIPE
    except DefinitionError as error:
        complain(*map(str, error.faults))
    except SwaleError as error:
        complain(str(error))
    except OSError as error:
        # Only `getcwd` fails to find something without naming it.
        homeless = isinstance(error, FileNotFoundError) and error.filename is None
        complain(
            "the working directory no longer exists: change to one that does" if homeless else str(error)
        )
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 40, 0) : error.end + 40]
        complain(f"{near!a} is not text in this locale: use UTF-8 in arguments and in the names of files")
    else:
        return code or 0
    return 1
