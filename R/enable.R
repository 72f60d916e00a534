alchemy.enable <- function(threads = NULL, packages = character()) {
  call <- sys.call()
  if (!is.null(threads)) threads <- checked("threads", threads, "`threads`", call)
  namespaces <- load_opted_in(packages, call)
  session$threads <- threads
  configure_engine(call)

  install_hook(with_console = TRUE)
  session$is_enabled <- TRUE
  opt_in(unique(c(hook$namespaces, namespaces)))
  watch_functions(globalenv())
  for (namespace in namespaces) watch_namespace(namespace)
  invisible()
}

alchemy.disable <- function() {
  remove_hook()
  .Call(C_stop_threads)
  session$is_enabled <- FALSE
  session$threads <- NULL
  invisible()
}

alchemy.run <- function(expr) {
  if (missing(expr)) {
    message <- "`expr` must be an expression to run, but it is missing."
    stop(errorCondition(message, class = "alchemy_argument_error", call = sys.call()))
  }
  if (!is_hooked()) {
    configure_engine(sys.call())
    on.exit(if (!isTRUE(session$is_enabled)) remove_hook())
    install_hook(with_console = FALSE)
  }
  # A package that calls this asks for its own functions to be accelerated.
  home <- topenv(parent.frame())
  if (isNamespace(home) && !isBaseNamespace(home)) {
    opted_in <- hook$namespaces
    on.exit(opt_in(opted_in), add = TRUE, after = FALSE)
    opt_in(c(opted_in, home))
  }
  .External2(C_force_instrumented)
}

load_opted_in <- function(packages, call) {
  if (!is.null(packages) && (!is.character(packages) || anyNA(packages))) {
    refuse("`packages`", "a character vector of package names", packages, call)
  }
  lapply(unname(packages), function(package) {
    # The hook itself runs on these.
    if (package %in% c("base", "compiler", "methods", "alchemy")) {
      refuse("Each of `packages`", "a package other than base, compiler, methods and alchemy", package, call)
    }
    if (!nzchar(package) || !requireNamespace(package, quietly = TRUE)) {
      refuse("Each of `packages`", "the name of an installed package", package, call)
    }
    asNamespace(package)
  })
}

.onLoad <- function(libname, pkgname) {
  .Call(C_set_namespace, topenv())
}

# The shared library stays loaded, since threads and R's console may still be inside it.
.onUnload <- function(libpath) {
  alchemy.disable()
}
