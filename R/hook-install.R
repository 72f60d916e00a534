# Puts the hook in and takes it out. rust/bridge/src/hook/mod.rs describes how it works.

hook <- new.env(parent = emptyenv())
# For each part that is installed, the function that removes it.
hook$removers <- list()
hook$namespaces <- list()
# For each package with a twin, its own function and the twin.
hook$derived <- list()

is_hooked <- function() {
  length(hook$removers) > 0L
}

# Bytecode finds the routines here by name. Every R has this environment, and nothing lists it by default.
install_routines <- function() {
  routines <- list(
    step = C_step, fill = C_fill, run = C_run, enter = C_enter, offer = C_offer, take = C_take,
    wants_map = C_wants_map, offer_map = C_offer_map, prepare_eval = C_prepare_eval
  )
  names <- paste0(".alchemy_", names(routines))
  for (i in seq_along(routines)) assign(names[[i]], routines[[i]]$address, envir = .AutoloadEnv)
  function() {
    # Code that the engine is running has yet to fetch its result.
    if (.Call(C_is_offering)) names <- setdiff(names, ".alchemy_take")
    rm(list = names, envir = .AutoloadEnv)
    .Call(C_restore_functions)
  }
}

install_twin <- function(name) {
  original <- baseenv()[[name]]
  # It may be traced, or R may have been upgraded under the package.
  if (!identical(body(original), body(twins[[name]]))) return(NULL)
  run_code_of(twins[[name]], original, name)
}

run_code_of <- function(twin, original, name) {
  # Bytecode is never collected from under a running call, since `hook` keeps it.
  hook[[name]] <- .Call(C_body_code, original)
  .Call(C_set_body_code, original, .Call(C_body_code, twin))
  function() .Call(C_set_body_code, original, hook[[name]])
}

# R's JIT calls these two to compile a function and a loop at top level.
install_jit <- function() {
  for_function <- replace_compiler_part("tryCmpfun", function(f) {
    ours <- .Call(C_jit_function, f)
    if (is.null(ours)) for_function(f) else ours
  })
  for_loop <- replace_compiler_part("tryCompile", function(e, env = globalenv(), options = NULL, srcref = NULL) {
    ours <- .Call(C_jit_loop, e, env, srcref)
    if (is.null(ours)) for_loop(e, env, options, srcref) else ours
  })
  function() {
    replace_compiler_part("tryCmpfun", for_function)
    replace_compiler_part("tryCompile", for_loop)
  }
}

install_console <- function() {
  .Call(C_hook_console, TRUE)
  function() .Call(C_hook_console, FALSE)
}

install_part <- function(part) {
  if (!is.null(hook$removers[[part]])) return()
  hook$removers[[part]] <- switch(part,
    routines = install_routines(),
    jit = install_jit(),
    console = install_console(),
    if (part %in% names(twins)) install_twin(part) else watch_package(part)
  )
}

set_abilities <- function(quick, marks, guards) {
  .Call(C_set_abilities, quick, marks, guards)
}

opt_in <- function(namespaces) {
  hook$namespaces <- namespaces
  .Call(C_opt_in, namespaces)
}

install_hook <- function(with_console) {
  works <- working_mechanisms()
  set_abilities(works[["quick"]], works[["marks"]] && loadNamespace("compiler")$enableJIT(-1L) > 0L, works[["guards"]])
  install_part("routines")
  for (part in c(names(twins), "jit", if (with_console) "console")) {
    if (works[[part]]) install_part(part)
  }
  if (works[["lapply"]]) for (package in names(package_twins)) install_part(package)
}

remove_hook <- function() {
  removers <- hook$removers
  hook$removers <- list()
  for (remove in rev(removers)) remove()
  set_abilities(FALSE, FALSE, FALSE)
  opt_in(list())
}

# Catches the functions that were defined before the hook was there.
watch_functions <- function(env) {
  .Call(C_watch_bindings, env, lapply(names(env), as.name))
}

watch_namespace <- function(namespace) {
  # Its functions are loaded lazily.
  for (name in names(namespace)) {
    if (!bindingIsActive(name, namespace)) namespace[[name]]
  }
  watch_functions(namespace)
}
