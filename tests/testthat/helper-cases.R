# Runs many small cases in one new R process, first without alchemy and then with it.

# For each case: what it gives in plain R, what it gives with alchemy, and the forms of the sites that ran natively.
# The variables that a case leaves behind and the conditions that it signals count as part of what it gives.
outcomes_of_cases <- function(set_up, cases) {
  observe <- function(case, inputs) {
    env <- new.env(parent = inputs)
    conditions <- list()
    note <- function(condition) {
      seen <- list(class(condition), conditionMessage(condition), deparse(conditionCall(condition)))
      conditions <<- c(conditions, list(seen))
      if (inherits(condition, "warning")) invokeRestart("muffleWarning")
    }
    output <- utils::capture.output(value <- tryCatch(
      withCallingHandlers(withVisible(eval(case, env)), warning = note),
      error = note
    ))
    left <- Filter(Negate(is.function), mget(sort(names(env)), env))
    exact <- c("keepNA", "keepInteger", "showAttributes", "hexNumeric")
    deparse(list(value, output, conditions, left), control = exact)
  }
  native_runs <- function() {
    report <- alchemy::alchemy.report()
    native <- report[report$backend == "native", ]
    vapply(split(native$runs, native$form), sum, 0)
  }
  run <- function(set_up, cases) {
    inputs <- new.env(parent = globalenv())
    eval(set_up, inputs)
    plain <- lapply(cases, observe, inputs)
    alchemy::alchemy.enable()
    before <- native_runs()
    reasons <- character()
    Map(cases, plain, f = function(case, plain) {
      actual <- observe(case, inputs)
      after <- native_runs()
      forms <- names(after)[is.na(before[names(after)]) | after > before[names(after)]]
      before <<- after
      known <- reasons
      reasons <<- with(alchemy::alchemy.report(), paste(reason, code)[backend == "r"])
      list(plain = plain, actual = actual, native = forms, why = setdiff(reasons, known))
    })
  }
  # In the base environment these functions are not the user's, so only the cases are offered.
  harness <- list2env(list(set_up = set_up, cases = cases), parent = baseenv())
  for (name in c("observe", "native_runs", "run")) harness[[name]] <- `environment<-`(get(name), harness)
  path <- tempfile(fileext = ".rds")
  on.exit(unlink(path))
  saveRDS(harness, path)
  output <- run_r(sprintf("with(readRDS(%1$s), saveRDS(run(set_up, cases), %1$s))", deparse(path)))
  outcomes <- readRDS(path)
  if (is.environment(outcomes)) stop("the cases did not run:\n", paste(output, collapse = "\n"))
  outcomes
}

# Each case must give what plain R gives. One with a name must also run natively, as a site of that form.
expect_cases <- function(set_up, cases) {
  outcomes <- outcomes_of_cases(set_up, cases)
  for (index in seq_along(cases)) {
    label <- deparse1(cases[[index]])
    testthat::expect_identical(outcomes[[index]]$actual, outcomes[[index]]$plain, label = label)
    form <- names(cases)[index]
    if (isTRUE(nzchar(form))) {
      failure <- sprintf("No `%s` site ran natively in %s: %s", form, label, toString(outcomes[[index]]$why))
      testthat::expect(form %in% outcomes[[index]]$native, failure)
    }
  }
}

# As `expect_cases()`, for calls that are made from inside native code. `others` may be left to R.
expect_compiled <- function(set_up, native, others = list()) {
  mapped <- lapply(c(native, others), function(call) bquote(lapply(1L, function(unused) .(call))))
  names(mapped) <- rep(c("lapply", ""), c(length(native), length(others)))
  expect_cases(set_up, mapped)
}
