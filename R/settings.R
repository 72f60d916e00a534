# Each setting is an option, with an environment variable as its default.

describe <- function(value) {
  if (is.atomic(value) && length(value) == 1L && is.null(attributes(value))) return(deparse(value))
  if (is.null(value)) "NULL" else sprintf("an object of class \"%s\" and length %d", class(value)[[1L]], length(value))
}

refuse <- function(what, expected, value, call) {
  message <- sprintf("%s must be %s, not %s.", what, expected, describe(value))
  stop(errorCondition(message, class = "alchemy_argument_error", call = call))
}

is_whole_number <- function(value, lowest, highest) {
  is.numeric(value) && length(value) == 1L && isTRUE(value >= lowest && value <= highest && value == trunc(value))
}

number_from_text <- function(text) {
  if (grepl("^[0-9]+$", text)) as.numeric(text) else text
}

settings <- list(
  threads = list(
    default = NULL,
    expected = "a whole number from 1 to 1024",
    is_valid = function(value) is_whole_number(value, 1L, 1024L),
    from_text = number_from_text
  ),
  eager = list(
    default = FALSE,
    expected = "TRUE or FALSE",
    is_valid = function(value) isTRUE(value) || isFALSE(value),
    from_text = function(text) switch(tolower(text), true = , "1" = TRUE, false = , "0" = FALSE, text)
  ),
  loglevel = list(
    default = 0L,
    expected = "a whole number from 0 to 6",
    is_valid = function(value) is_whole_number(value, 0L, 6L),
    from_text = number_from_text
  )
)

checked <- function(name, value, what, call) {
  if (!settings[[name]]$is_valid(value)) refuse(what, settings[[name]]$expected, value, call)
  if (is.numeric(value)) as.integer(value) else value
}

setting <- function(name, call) {
  option <- paste0("alchemy.", name)
  value <- getOption(option)
  if (!is.null(value)) return(checked(name, value, sprintf("The option `%s`", option), call))
  variable <- paste0("ALCHEMY_", toupper(name))
  text <- Sys.getenv(variable)
  if (!nzchar(text)) return(settings[[name]]$default)
  checked(name, settings[[name]]$from_text(text), sprintf("The environment variable `%s`", variable), call)
}

# `threads` is what alchemy.enable() was given, which wins over the option.
session <- new.env(parent = emptyenv())

configure_engine <- function(call) {
  threads <- if (is.null(session$threads)) setting("threads", call) else session$threads
  .Call(C_configure, threads, setting("eager", call), setting("loglevel", call))
}

alchemy.loglevel <- function(n) {
  call <- sys.call()
  if (missing(n)) return(setting("loglevel", call))
  n <- checked("loglevel", n, "`n`", call)
  previous <- tryCatch(setting("loglevel", call), alchemy_argument_error = function(error) settings$loglevel$default)
  options(alchemy.loglevel = n)
  configure_engine(call)
  invisible(previous)
}
