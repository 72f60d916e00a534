# What the console hook (rust/bridge/src/hook/console.rs) needs from R.

# The statements in `text`; TRUE if they are complete but the parser warns; FALSE if they are incomplete; NULL if they
# are invalid. No condition escapes, since R will parse such text again and signal it then.
parse_quietly <- function(text, at_most) {
  has_warned <- FALSE
  note_warning <- function(warning) {
    has_warned <<- TRUE
    invokeRestart("muffleWarning")
  }
  parsed <- tryCatch(
    withCallingHandlers(warning = note_warning, {
      .Call(C_parse_text, text, at_most, if (isTRUE(getOption("keep.source"))) srcfilecopy("", text))
    }),
    error = function(error) NULL
  )
  if (has_warned && is.expression(parsed)) TRUE else parsed
}

next_statement_routine <- function() {
  C_next_statement$address
}
