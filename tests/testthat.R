library(testthat)
library(alchemy)

test_check("alchemy")
