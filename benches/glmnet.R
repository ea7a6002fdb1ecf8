# Times glmnet on the job in a folder, as laid out by contest.py, and writes its answer there.
suppressMessages(library(glmnet))
setwd(commandArgs(trailingOnly = TRUE)[1])
numbers <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)

job <- as.list(read.dcf("job.txt")[1, ])
n <- as.numeric(job$rows)
y <- drop(matrix(numbers("y"), n))
if (job$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
x <- if (file.exists("indptr")) {
  pointers <- numbers("indptr")
  Matrix::sparseMatrix(i = numbers("indices"), p = pointers, x = numbers("x"),
                       dims = c(n, length(pointers) - 1), index1 = FALSE)
} else {
  matrix(numbers("x"), n)
}

# Without given λ, this is the bare call, which may end its path early.
if (file.exists("lambdas")) glmnet.control(fdev = 0, devmax = 1)
settings <- list(alpha = as.numeric(job$alpha), standardize = job$standardize == "True")
settings$family <- switch(job$family, gamma = Gamma("log"),
                          gaussian = if (is.matrix(y)) "mgaussian" else "gaussian", job$family)
if (job$grouped == "True") settings$type.multinomial <- "grouped"
if (job$relax == "True") settings$relax <- TRUE
settings$offset <- numbers("offset")
settings$lambda <- numbers("lambdas")
settings$weights <- numbers("weights")
settings$penalty.factor <- numbers("penalty_factor")
settings$lower.limits <- numbers("lower")
settings$upper.limits <- numbers("upper")
if (job$family == "cox") settings$cox.ties <- "efron" else settings$intercept <- job$intercept == "True"
settings$foldid <- numbers("folds")
if (job$tight == "True") settings$control <- list(thresh = 1e-20, maxit = 1e9, epsnr = 1e-16, mxitnr = 1000)
# Quoted, so that glmnet does not keep a copy of x in its record of the call.
call <- as.call(c(if (is.null(settings$foldid)) quote(glmnet) else quote(cv.glmnet), quote(x), quote(y), settings))

times <- c()
while (length(times) < 200 && (sum(times) < 0.5 || length(times) < 3 && sum(times) < 5)) {
  began <- Sys.time()
  fit <- suppressWarnings(eval(call))
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
writeBin(min(times), "seconds")

coefficients <- function() {
  b <- coef(fit)
  b <- as.matrix(if (is.list(b)) do.call(rbind, b) else b)
  as.vector(if (job$family == "cox") rbind(0, b) else b)
}
writeBin(if (is.null(settings$foldid)) coefficients() else fit$cvm, "answer")
