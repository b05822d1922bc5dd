counts <- lc_model("y ~ poisson(rate)", m = 30, let = list(rate = 2))

test_that("values agree with R's own", {
  expect_equal(lc_eval(counts, "P[sum(y) <= 50]")$value, ppois(50, 60), tolerance = 1e-12)
  rows <- lc_eval(counts, c("Var[mean(y)]", "E[y]"), m = 3, let = list(rate = c(1, 0.1 + 0.2)))
  expect_s3_class(rows, "data.frame")
  expect_identical(rows$rate, rep(c(1, 0.1 + 0.2), each = 2))
  expect_identical(rows$value[c(1, 4)], c(1 / 3, 0.1 + 0.2))
  expect_identical(rows$fraction[1], "1/3")
  expect_identical(rows$proved, rep(TRUE, 4))
})

test_that("claims are judged, and serve as expectations", {
  expect_identical(lc_check(counts, "Var[mean(y)] == rate / m")$verdict, "holds")
  expect_identical(lc_check(counts, "E[y^2] == 3 * rate", search = list(rate = "1..3"))$verdict, "refuted")
  expect_identical(lc_check(counts, "E[y] == 2.01", within = 0.1)$verdict, "holds")
  expect_success(expect_holds(counts, "E[y] == rate"))
  expect_failure(expect_holds(counts, "E[y] == 3"), "refuted")
  file <- tempfile(fileext = ".toml")
  writeLines(c("[[claim]]", 'model = "y ~ poisson(2)"', 'states = "Var[y] == 2"'), file)
  expect_success(expect_holds(file))
  expect_error(lc_check(counts), class = "latentcheck_input")
})

test_that("the other commands give rows", {
  expect_identical(lc_derive(lc_model("y ~ poisson(l)"), "Var[mean(y)]")$formula, "l / m")
  short <- lc_model(family = "bernoulli", prior = "beta(2, 3)", size = 4, m = 5)
  expect_gt(nrow(lc_score(short)), 2)
  expect_equal(lc_compare(short, "Var[mu1]", reps = 1000)$value[1], 0.018)
})

test_that("a data frame supplies the design", {
  studies <- data.frame(label = letters[1:3], v = c(0.5, 0.2, 0.1), y = NA)
  model <- lc_model("y ~ normal(0, var = v)", fixed = studies)
  expect_identical(lc_eval(model, "Var[sum(y / v) / sum(1 / v)]")$fraction, "1/17")
})

test_that("errors are classed conditions", {
  error <- expect_error(lc_eval(lc_model("y ~ poison(2)"), "E[y]"), class = "latentcheck_input")
  expect_match(error$cure, "poisson")
  expect_error(lc_eval(counts, "E[1 / y]"), class = "latentcheck_undefined")
  expect_error(lc_eval(lc_model("y ~ t(2)"), "Var[y]"), class = "latentcheck_no_answer")
  expect_error(lc_eval(counts, "E[y]", sede = 1), "`seed`", class = "latentcheck_error")
  expect_error(lc_eval(counts, "E[y]", let = list(rate = NA)), "missing", class = "latentcheck_input")
  expect_error(lc_eval(counts, strrep("(", 1e5)), class = "latentcheck_input")
  expect_warning(rows <- lc_eval(counts, "E[1 / y]", "E[y]"), class = "latentcheck_no_answer_warning")
  expect_identical(rows$value, c(NA, 2))
})

test_that("a result prints its report only while it is unchanged", {
  rows <- lc_eval(counts, "E[y]", "E[y^2]")
  expect_output(print(rows), "E[y^2]", fixed = TRUE)
  expect_false(any(grepl("y^2", capture.output(print(rows[1, ])), fixed = TRUE)))
  expect_output(print(unserialize(serialize(rows, NULL))), "poisson")
  expect_match(lc_render(rows, "html"), "<math")
  rows$value <- 77
  expect_output(print(rows), "77")
})

test_that("work can be interrupted, and R goes on, in a fork too", {
  skip_on_os("windows")
  interrupt <- function(done, total) if (done > 0) tools::pskill(Sys.getpid(), tools::SIGINT)
  ending <- tryCatch(
    lc_eval(counts, "E[sqrt(sum(y))]", method = "simulation", reps = 1e9, progress = interrupt),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(ending, "interrupted")
  expect_identical(lc_eval(counts, "E[y]")$value, 2)
  expect_identical(parallel::mclapply(1:2, \(k) lc_eval(counts, "E[y]")$value, mc.cores = 2), list(2, 2))
})

test_that("R's own forms are read", {
  expect_identical(lc_eval(lc_model(y ~ poisson(2)), "E[y]")$value, 2)
  expect_match(lc_check(counts, "E[y] == rate", search = list(rate = 1:4))$evidence, "rate in 1:4")
  expect_failure(expect_holds(lc_check(counts, "E[y] == 3")))
  expect_error(lc_eval(counts, "E[y]", let = list(rat = 5)), "nothing uses", class = "latentcheck_input")
  expect_error(lc_eval(counts, "E[h(y)]", let = list(h = sqrt)), "h\\(x\\)", class = "latentcheck_input")
  plots <- data.frame(oak = c(1, 3), ash = c(2, 1), elm = c(1, 1), row.names = c("north", "south"))
  expect_true("north" %in% lc_estimate_species(plots, wide = TRUE, by = "")$group)
})
