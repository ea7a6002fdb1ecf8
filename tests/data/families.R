# glmnet's and survival's answers for make_families.py, which appends one call per run.
suppressMessages({library(glmnet); library(survival)})
glmnet.control(fdev = 0, devmax = 1, pmin = 1e-15, epsnr = 1e-16, mxitnr = 1000, thresh = 1e-22, maxit = 1e5)

# One line of JSON, with every array flat and in column order.
emit <- function(parts) {
  flat <- sapply(parts, function(values) paste(sprintf("%.17g", values), collapse = ","))
  cat("{", paste0('"', names(parts), '":[', flat, "]", collapse = ","), "}\n")
}
or <- function(value, default) if (is.null(value)) default else value
surv <- function(y) if (ncol(y) == 2) Surv(y[, 1], y[, 2]) else Surv(y[, 1], y[, 2], y[, 3])

glmnet_call <- function(f, job, ...) {
  y <- if (job$family == "cox") surv(job$y) else job$y
  if (!is.null(job$strata)) y <- stratifySurv(y, job$strata)
  family <- switch(job$family, gamma = Gamma("log"),
                   gaussian = if (is.matrix(y)) "mgaussian" else "gaussian", job$family)
  settings <- list(x = job$x, y = y, family = family, alpha = job$alpha, lambda = job$lambdas,
                   standardize = !isFALSE(job$standardize), ...)
  if (job$family == "cox") settings$cox.ties <- job$ties else settings$intercept <- job$intercept
  if (job$grouped) settings$type.multinomial <- "grouped"
  settings$weights <- job$weights
  settings$offset <- job$offset
  settings$penalty.factor <- job$penalty_factor
  settings$lower.limits <- job$lower
  settings$upper.limits <- job$upper
  suppressWarnings(do.call(f, settings))
}

coefficients_of <- function(fit, job, ...) {
  b <- coef(fit, ...)
  b <- as.matrix(if (is.list(b)) do.call(rbind, b) else b)
  if (job$family == "cox") rbind(0, b) else b
}

by_glmnet <- function(job) {
  fit <- glmnet_call("glmnet", job)
  list(coefficients = coefficients_of(fit, job), deviance_ratio = fit$dev.ratio)
}

by_relax <- function(job) {
  fit <- glmnet_call("glmnet", job, relax = TRUE)
  list(coefficients = coefficients_of(fit, job, gamma = 1), relaxed = coefficients_of(fit, job, gamma = 0.5))
}

by_cv <- function(job) {
  measures <- c(deviance = "deviance", error = "class", auc = "auc")[job$measures]
  fits <- lapply(measures, function(m) glmnet_call("cv.glmnet", job, foldid = job$folds, type.measure = m))
  c(list(coefficients = coefficients_of(fits[[1]]$glmnet.fit, job)), lapply(fits, function(fit) fit$cvm))
}

by_glm <- function(job) {
  family <- switch(job$family, binomial = quasibinomial(), poisson = quasipoisson(), gamma = Gamma("log"))
  refit <- function(start) suppressWarnings(glm(
    job$y ~ job$x, family, weights = job$weights, offset = job$offset, start = start, epsilon = 1e-15, maxit = 200
  ))
  # Scoring converges only linearly for Gamma, and stops once the deviance is flat to rounding.
  fit <- Reduce(function(fit, again) refit(coef(fit)), 1:20, refit(NULL))
  list(coefficients = coef(fit), deviance_ratio = 1 - fit$deviance / fit$null.deviance,
       residuals = residuals(fit, "response"))
}

by_survival <- function(job) {
  n <- nrow(job$x)
  rows <- data.frame(w = or(job$weights, rep(1, n)), o = or(job$offset, 0), s = or(job$strata, 0))
  rows$x <- job$x
  rows$y <- surv(job$y)
  model <- reformulate(c("x", if (!is.null(job$offset)) "offset(o)", if (!is.null(job$strata)) "strata(s)"), "y")
  fit_to <- function(part) coxph(model, part, weights = w, ties = job$ties,
                                 robust = FALSE, model = TRUE, eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
  fit <- fit_to(rows)
  curve <- function(i) suppressWarnings(summary(survfit(fit, rows[i, ], se.fit = FALSE), job$times, extend = TRUE)$surv)
  held_out <- function(fold) {
    test <- rows[job$folds == fold, ]
    test$eta <- drop(test$x %*% coef(fit_to(rows[job$folds != fold, ]))) + test$o
    concordance(y ~ eta + strata(s), test, weights = w, reverse = TRUE)$concordance
  }
  folds <- sort(unique(job$folds))
  list(coefficients = c(0, coef(fit)), residuals = residuals(fit, "martingale"),
       survival = t(sapply(seq_len(job$curves), curve)),
       c_index = weighted.mean(sapply(folds, held_out), tapply(rows$w, job$folds, sum)))
}
