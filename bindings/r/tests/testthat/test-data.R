test_that("a data frame gives the bits that its file does", {
  chicks <- as.data.frame(ChickWeight)
  chicks$weight[c(3, 40)] <- NA
  levels(chicks$Diet) <- c("\u00e9pi", "b", "c", "d")
  file <- tempfile(fileext = ".csv")
  writeLines(enc2utf8(c("w,c,d", paste(chicks$weight, chicks$Chick, chicks$Diet, sep = ","))), file, useBytes = TRUE)
  in_memory <- lc_estimate_mean(chicks, subject = "Chick", value = "weight", by = "Diet")
  from_file <- lc_estimate_mean(file, subject = "c", value = "w", by = "d")
  expect_identical(lc_render(in_memory, "json"), lc_render(from_file, "json"))
  pooled <- in_memory$value[in_memory$group %in% "b" & in_memory$quantity == "mu2"]
  expect_equal(pooled, mean(chicks$weight[chicks$Diet == "b"], na.rm = TRUE))
})

test_that("a factor of numbers is read by its labels", {
  scores <- data.frame(id = c(1, 1, 2, 2, 3), score = factor(c(10, 30, 50, 70, 5)))
  rows <- lc_estimate_mean(scores, subject = "id", value = "score")
  expect_equal(rows$value[rows$quantity == "mu2"], 33)
})

test_that("counts and records are estimated", {
  counts <- list(k = c(0, 1, 2, 3), units = c(50L, 20L, 7L, 2L))
  expect_true(20 %in% lc_estimate_sum(counts, count = "k", frequency = "units", at = 0)$value)
  trees <- data.frame(k = c(1, 1, 1, 2, 2, 5, 9, 30))
  expect_true(8 %in% lc_estimate_species(trees, count = "k")$value)
  survey <- data.frame(sex = c("f", "f", "m"), w = c(5, 5, 2))
  expect_equal(lc_estimate_risk(survey, keys = "sex", weight = "w", records = TRUE)$risk[3], log(2))
})

test_that("bad data are refused with their place", {
  ask <- function(data) lc_estimate_mean(data, subject = "id", value = "y")
  expect_error(ask(data.frame(id = 1:3, y = c(1, Inf, 2))), "row 2, column `y`", class = "latentcheck_input")
  expect_error(ask(data.frame(id = 1, z = 1)), "`id`, `z`", class = "latentcheck_input")
  expect_error(ask(1:3), "data frame", class = "latentcheck_input")
  broken <- c("\xe9", "\xe8")
  Encoding(broken) <- "UTF-8"
  expect_error(ask(list(id = broken, y = 1:2)), "encoding", class = "latentcheck_input")
})
