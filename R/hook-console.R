# What the console hook (rust/bridge/src/hook/console.rs) needs from R.

# The statements in `text`; TRUE if they are complete but R must parse them itself; FALSE if they are incomplete; NULL
# if they are invalid. No condition escapes, since R will parse such text again and signal it then.
parse_quietly <- function(text, at_most) {
  has_warned <- FALSE
  note_warning <- function(warning) {
    has_warned <<- TRUE
    invokeRestart("muffleWarning")
  }
  parse_from <- function(srcfile) {
    tryCatch(
      withCallingHandlers(.Call(C_parse_text, text, at_most, srcfile), warning = note_warning),
      error = function(error) NULL
    )
  }
  parsed <- parse_from(NULL)
  if (!is.expression(parsed)) return(parsed)
  # This fails on bytes that are invalid in the locale, which R accepts in a comment.
  if (isTRUE(getOption("keep.source"))) parsed <- parse_from(srcfilecopy("", text))
  if (has_warned || is.null(parsed)) TRUE else parsed
}

next_statement_routine <- function() {
  C_next_statement$address
}
