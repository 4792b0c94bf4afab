"""`snakemake --logger driftlab`: a quiet terminal, on which driftlab's jobs report their own steps."""

import logging
import sys

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

# What Snakemake adds to a failure that the job has explained, or says of a result that `update` keeps.
NOISE = (
    "and the job's log, say why it failed",
    "Shutting down",
    "Exiting because a job execution failed",
    "At least one job did not complete successfully",
    "present when the DAG was created",
    "Restored previous version of",
    "starts with './'",
)


class LogHandler(LogHandlerBase):
    writes_to_stream, writes_to_file = True, False
    has_filter, has_formatter, needs_rulegraph = False, False, False

    def emit(self, record: logging.LogRecord) -> None:
        if text := self.format(record) if self.common_settings.dryrun else self._brief(record):
            print(text, file=sys.stderr, flush=True)

    def _brief(self, record: logging.LogRecord) -> str:
        event, rule = getattr(record, "event", None), getattr(record, "rule_name", "")
        ours = any(".snakemake/driftlab/" in path for path in getattr(record, "input", []))  # the stamp
        message = record.getMessage()
        if event == LogEvent.JOB_INFO:
            return rule if getattr(record, "output", None) and not ours else ""
        if event == LogEvent.JOB_ERROR and ours:
            return (
                f"error: a job of `{rule}` did not finish. Finished results are kept; --verbose tells more."
            )
        if record.levelno < logging.WARNING:
            return "Nothing to be done." if message.startswith("Nothing to be done") else ""
        return "" if any(words in message for words in NOISE) else self.format(record)
