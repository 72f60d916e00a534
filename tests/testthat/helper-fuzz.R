# Runs cases with and without alchemy and compares everything that they leave behind. It needs no testthat.
#
# A case is a list of two pieces of code: `setup`, which only plain R runs, and `site`.

# Everything that a user could see of a run.
observe_run <- function(code, env) {
  force(env)
  conditions <- list()
  note <- function(condition) {
    conditions[[length(conditions) + 1L]] <<- c(class(condition)[[1L]], conditionMessage(condition))
  }
  output <- rawConnection(raw(), "w")
  sink(output)
  on.exit({
    sink()
    close(output)
  })
  value <- tryCatch(
    withCallingHandlers(withVisible(eval(code, env)), warning = function(warning) {
      note(warning)
      invokeRestart("muffleWarning")
    }),
    error = function(error) {
      note(error)
      NULL
    }
  )
  variables <- as.list(env, all.names = TRUE, sorted = TRUE)
  variables[vapply(variables, is.function, NA)] <- "a function"
  variables <- lapply(variables, function(value) if (is.environment(value)) as.list(value, sorted = TRUE) else value)
  list(value = value, conditions = conditions, output = rawToChar(rawConnectionValue(output)), variables = variables)
}

# The hook leaves functions of base's environment alone, so the report holds only the cases' own sites.
environment(observe_run) <- baseenv()

is_exactly <- function(a, b) {
  identical(a, b, num.eq = FALSE, attrib.as.set = FALSE)
}

describe_difference <- function(expected, actual) {
  flat <- function(seen) c(seen[c("value", "conditions", "output")], seen$variables)
  expected <- flat(expected)
  actual <- flat(actual)
  show <- function(value) {
    # R hides the sign of a zero and the order of attributes, unless asked like this.
    text <- deparse1(value, control = c("keepNA", "keepInteger", "showAttributes", "digits17"))
    zeros <- if (is.double(unlist(value))) which(1 / as.vector(unlist(value)) == -Inf)
    orders <- rapply(list(value), function(part) paste(names(attributes(part)), collapse = "+"), how = "unlist")
    paste(substr(text, 1L, 300L), toString(unique(orders)), if (length(zeros)) paste("-0 at", toString(zeros)))
  }
  parts <- Filter(function(part) !is_exactly(expected[part], actual[part]), union(names(expected), names(actual)))
  if ("conditions" %in% parts) parts <- "conditions"
  describe <- function(part) sprintf("  %s\n    R: %s\n    A: %s", part, show(expected[[part]]), show(actual[[part]]))
  paste(vapply(utils::head(parts, 2L), describe, ""), collapse = "\n")
}

case_text <- function(case) {
  setup <- vapply(as.list(case$setup)[-1L], deparse1, "", collapse = "\n")
  paste(c(paste(setup, collapse = "; "), deparse1(case$site, collapse = "\n")), collapse = "\n")
}

# For a function that is called where it is written, the report shows the loop that it starts with.
reported_site <- function(site) {
  first_statement <- function(definition) definition[[3L]][[2L]]
  if (is.call(site[[1L]])) first_statement(site[[1L]][[2L]]) else site
}

# Enables alchemy, and so needs a process of its own. The file `progress` tells which case is running, and where.
compare_here <- function(cases, threads, progress) {
  observe_all <- function(envs, where) {
    lapply(seq_along(cases), function(at) {
      cat(at, where, "\n", file = progress, append = TRUE)
      observe_run(cases[[at]]$site, envs[[at]])
    })
  }
  prepared <- function(case) {
    env <- new.env(parent = globalenv())
    eval(case$setup, env)
    env
  }
  compiler::enableJIT(0L)
  mem.maxVSize(gc()[2L, 4L] + 100)
  expected <- observe_all(lapply(cases, prepared), "plain")
  is_huge <- vapply(expected, function(seen) any(grepl("vector memory|cannot allocate", unlist(seen$conditions))), NA)
  cases[is_huge] <- list(list(setup = NULL, site = quote(stop("too large to try"))))
  expected[is_huge] <- lapply(cases[is_huge], function(case) observe_run(case$site, prepared(case)))
  envs <- lapply(cases, prepared)
  options(alchemy.eager = TRUE)
  alchemy::alchemy.enable(threads = threads)
  actual <- observe_all(envs, "alchemy")
  report <- alchemy::alchemy.report()
  alchemy::alchemy.disable()

  difference <- function(case, expected, actual) {
    # R's bytecode and its interpreter differ here and there, and either is right.
    in_bytecode <- function() {
      env <- prepared(case)
      observe_run(compiler::compile(case$site, env, list(suppressAll = TRUE)), env)
    }
    is_right <- is_exactly(expected, actual) || is_exactly(in_bytecode(), actual)
    if (is_right) NA_character_ else describe_difference(expected, actual)
  }
  sites <- vapply(cases, function(case) deparse1(reported_site(case$site)), "")
  in_r <- report[report$backend == "r" | grepl("^R (runs a part|makes some calls)", report$reason), ]
  data.frame(
    difference = unlist(Map(difference, cases, expected, actual)),
    is_silent = vapply(expected, function(seen) length(seen$conditions) == 0L, NA),
    is_native = sites %in% report$code[report$backend == "native"],
    reason = in_r$reason[match(sites, in_r$code)]
  )
}

environment(compare_here) <- list2env(
  mget(c("observe_run", "is_exactly", "describe_difference", "reported_site")),
  parent = baseenv()
)

# NULL if the job dies, or goes this long without a change in the file `progress`.
collect_unless_stuck <- function(job, progress, seconds) {
  repeat {
    before <- file.size(progress)
    result <- suppressWarnings(parallel::mccollect(job, wait = FALSE, timeout = seconds))
    if (!is.null(result)) return(result[[1L]])
    if (identical(file.size(progress), before)) tools::pskill(job$pid, tools::SIGKILL)
  }
}

# One row for each case: how it differs, whether plain R runs it without a condition, whether native code took part,
# and why R did. A batch is small enough for the report to remember all of its sites.
compare_cases <- function(cases, threads = 2L, patience = 8, batch_size = 300L) {
  compare_batch <- function(batch) {
    progress <- tempfile()
    on.exit(unlink(progress))
    job <- parallel::mcparallel(compare_here(batch, threads, progress), mc.set.seed = FALSE)
    result <- collect_unless_stuck(job, progress, patience)
    if (is.data.frame(result)) return(result)
    if (!is.null(result)) stop(result)
    last <- utils::tail(utils::read.table(progress, col.names = c("at", "where")), 1L)
    difference <- if (last$where == "alchemy") "  R crashed or hung" else NA_character_
    stuck <- data.frame(difference = difference, is_silent = FALSE, is_native = FALSE, reason = NA)
    others <- function(part) if (length(part) > 0L) compare_batch(part)
    rbind(others(batch[seq_len(last$at - 1L)]), stuck, others(batch[-seq_len(last$at)]))
  }
  do.call(rbind, lapply(unname(split(cases, (seq_along(cases) - 1L) %/% batch_size)), compare_batch))
}

# Of the cases that plain R runs without a condition, the share that needed no help from R.
native_share <- function(results) {
  mean((results$is_native & is.na(results$reason))[results$is_silent])
}

difference_reports <- function(cases, results) {
  different <- which(!is.na(results$difference))
  paste(vapply(cases[different], case_text, ""), results$difference[different], sep = "\n")
}

expect_same_and_native <- function(cases, least_native_share, threads = 2L) {
  testthat::skip_on_os("windows")
  results <- compare_cases(cases, threads)
  reports <- difference_reports(cases, results)
  testthat::expect(length(reports) == 0L, paste(c("Unlike plain R:", utils::head(reports, 10L)), collapse = "\n\n"))
  testthat::expect_gte(native_share(results), least_native_share)
}
