# Twins in purrr and foreach. They are derived when the package is loaded, since any version of it may be. Each
# belongs to a tiny function, which keeps compiling it quick.

package_twins <- list(
  # Every map enters its loop in C through this function, inside the handler that adds the index to errors.
  purrr = list(
    name = "call_with_cleanup",
    offer = function() map_offer("purrr", function(call) is_call_of(call, ".Call"), mapped = NULL),
    trial = function(namespace) namespace$map_dbl(4, identity)
  ),
  # The closure that this function makes takes the result of each iteration.
  foreach = list(
    name = "makeAccum",
    offer = function() map_offer("foreach", function(call) is_call_of(call, "for"), mapped = NULL),
    trial = function(namespace) {
      loop <- namespace$foreach(value = 4, .combine = c)
      namespace$doSEQ(loop, quote(value), new.env(parent = baseenv()), NULL)
    }
  )
)

# A twin that makes one more offer than the original and gives the same value, or NULL.
tested_twin <- function(package, original) {
  recipe <- package_twins[[package]]
  trial <- function() recipe$trial(.getNamespace(package))
  twin <- derive_twin(original, list(recipe$offer()))
  if (is.null(twin)) return(NULL)
  # The first run loads what the package loads lazily, which makes offers of its own.
  count_offers(trial())
  offers <- count_offers(trial())
  remove <- run_code_of(twin, original, package)
  on.exit(remove())
  if (offers_and_gives(offers + 1L, trial(), 4)) twin
}

# The function that removes the twin again, or NULL if there is none for this version of the package.
install_package_twin <- function(package) {
  original <- .getNamespace(package)[[package_twins[[package]]$name]]
  if (typeof(original) != "closure" || is.object(original)) return(NULL)
  if (!identical(hook$derived[[package]]$original, original)) {
    twin <- NULL
    passes(twin <- tested_twin(package, original))
    hook$derived[[package]] <- list(original = original, twin = twin)
  }
  twin <- hook$derived[[package]]$twin
  if (!is.null(twin)) run_code_of(twin, original, package)
}

watch_package <- function(package) {
  remove_twin <- NULL
  on_load <- function(...) remove_twin <<- install_package_twin(package)
  event <- packageEvent(package, "onLoad")
  setHook(event, on_load)
  if (isNamespaceLoaded(package)) on_load()
  function() {
    others <- Filter(function(other) !identical(other, on_load), getHook(event))
    setHook(event, if (length(others) > 0L) others, "replace")
    if (!is.null(remove_twin)) remove_twin()
  }
}
