"""The most that one run may bring. Past these, input is refused before anything is stored."""

MESSAGE_CHARACTERS = 1_000_000
RUN_MESSAGES = 20_000
RUN_BYTES = 32_000_000  # attachments included
NESTING = 32
MIN_PROMPT_TOKENS = 300
MAX_PROMPT_TOKENS = 1_000_000
REMOTE_PROMPT_TOKENS = 32_000  # unless the server's own default is higher
RUNS_PER_MINUTE = 300  # for each user, unless LONGTHREAD_RUNS_PER_MINUTE is set
PAGE_SIZE = 1000
IMPORT_BYTES = 250_000_000  # of text, once unpacked
UPLOAD_UNPACKED_BYTES = 100_000_000  # the same on a server, where the upload is at most RUN_BYTES
IMPORT_FILES = 200_000
IMPORT_CONVERSATIONS = 50_000
IMPORT_MESSAGES = 1_000_000
THREAD_WAIT_SECONDS = 900
