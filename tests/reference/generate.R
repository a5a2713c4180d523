# Writes the stored results that the tests compare with, so that they need no R.
#
#   Rscript generate.R classifiers   # MASS, klaR, pamr, class
#   Rscript generate.R sda           # sda
#   Rscript generate.R arrays        # limma, edgeR
#   Rscript generate.R penalised     # glmnet, pls
#   Rscript generate.R counts        # edgeR, limma
#   Rscript generate.R cohorts       # sva, pROC
#
# Each part is its own file, since the packages may live in different installations.

simulate <- function(sizes, genes, shift = 1) {
  y <- factor(rep(letters[seq_along(sizes)], sizes))
  draw <- function(labels) {
    n <- length(labels)
    noise <- matrix(rnorm(n * genes), n) + 0.7 * rnorm(n) %o% loadings
    round(sweep(noise + means[as.integer(labels), ], 2, units, "*"), 3)
  }
  loadings <- rnorm(genes)
  units <- exp(rnorm(genes, sd = 0.5))
  means <- matrix(rnorm(length(sizes) * genes, sd = shift), length(sizes))
  list(X = draw(y), y = y, queries = draw(sample(y, 12)))
}

set.seed(2002)
tall <- simulate(c(14, 20, 11), 5, 0.6)
wide <- simulate(c(7, 9, 6), 40, 0.4)
pair <- simulate(c(9, 12), 30, 0.4)

classifiers <- function() {
  posterior <- function(model, data) unname(predict(model, data$queries)$posterior)
  priors <- c(0.5, 0.2, 0.3)
  lda <- MASS::lda(tall$X, tall$y, prior = priors)
  rda <- function(data, lambda, gamma) {
    colnames(data$X) <- colnames(data$queries) <- paste0("g", seq_len(ncol(data$X)))
    posterior(klaR::rda(data$X, data$y, lambda = lambda, gamma = gamma, crossval = FALSE), data)
  }
  centroids <- pamr::pamr.train(list(x = t(wide$X), y = wide$y))
  shrunk <- function(threshold) {
    unname(pamr::pamr.predict(centroids, t(wide$queries), threshold, type = "posterior"))
  }
  start <- c(1, 2, 15, 16, 35, 36)
  codebook <- list(x = tall$X[start, ], cl = tall$y[start])
  set.seed(1)
  order <- sample(nrow(tall$X), 150, TRUE)
  set.seed(1)
  lvq <- class::olvq1(tall$X, tall$y, codebook, niter = 150)
  wilks <- klaR::greedy.wilks(data.frame(wide$X), wide$y, niveau = 0.05)$results
  list(
    tall = tall, wide = wide, pair = pair, priors = priors,
    lda = posterior(MASS::lda(tall$X, tall$y), tall),
    lda_priors = posterior(lda, tall),
    lda_scalings = unname(lda$scaling), lda_shares = lda$svd^2 / sum(lda$svd^2),
    lda_variates = unname(predict(lda, tall$queries)$x),
    lda_one_variate = unname(predict(lda, tall$queries, dimen = 1)$posterior),
    lda_equal = posterior(MASS::lda(tall$X, tall$y, prior = rep(1, 3) / 3), tall),
    lda_singular = posterior(suppressWarnings(MASS::lda(wide$X, wide$y)), wide),
    qda = posterior(MASS::qda(tall$X, tall$y), tall),
    rda_tall = rda(tall, 0.2, 0.05), rda_wide = rda(wide, 0.6, 0.3),
    pamr = lapply(c(0, 0.5, 1), shrunk),
    knn = lapply(c(1, 3, 5), function(k) {
      calls <- class::knn(pair$X, pair$queries, pair$y, k, prob = TRUE)
      list(calls = as.character(calls), share = attr(calls, "prob"))
    }),
    lvq = list(start = start - 1, order = order - 1, prototypes = unname(lvq$x),
               calls = as.character(class::lvqtest(lvq, tall$queries))),
    wilks = list(genes = as.integer(sub("X", "", wilks$vars)) - 1, lambda = wilks$Wilks.lambda)
  )
}

sda <- function() {
  one <- function(data) {
    options <- list(data$X, data$y, lambda.var = 0, lambda.freqs = 0, verbose = FALSE)
    model <- do.call(sda::sda, options)
    ranking <- do.call(sda::sda.ranking, c(options, fdr = FALSE))
    # predict() rounds its posteriors, so they are computed from the coefficients.
    odds <- exp(t(tcrossprod(model$beta, data$queries) + model$alpha))
    list(intensity = unname(model$regularization["lambda"]), posterior = unname(odds / rowSums(odds)),
         cat = unname(ranking[order(ranking[, "idx"]), "score"]))
  }
  list(tall = one(tall), wide = one(wide), pair = one(pair))
}

arrays <- function() {
  moderated <- function(data) limma::eBayes(limma::lmFit(t(data$X), model.matrix(~ data$y))[, -1])
  level <- rnorm(250, 8, 2)
  logs <- round(sapply(1:4, function(a) level + 0.3 * sin(level * a / 3) + rt(250, 3) / 5), 2)
  counts <- matrix(rnbinom(60, mu = rep(c(20, 60, 200), each = 20), size = 0.5), 20)
  list(
    moderated_t = as.vector(moderated(pair)$t), moderated_f = moderated(wide)$F,
    logs = t(logs), counts = t(counts),
    quantile = t(limma::normalizeQuantiles(logs)),
    loess = t(limma::normalizeCyclicLoess(logs, method = "fast", iterations = 1, span = 0.7)),
    log_cpm = t(unname(edgeR::cpm(counts, log = TRUE)))
  )
}

penalised <- function() {
  net <- function(data, lambda, alpha) {
    family <- if (nlevels(data$y) == 2) "binomial" else "multinomial"
    path <- c(exp(seq(log(2), log(lambda * 1.1), length = 50)), lambda)
    model <- suppressWarnings(glmnet::glmnet(
      data$X, data$y, family, alpha = alpha, lambda = path, thresh = 1e-15, maxit = 1e8
    ))
    list(lambda = lambda, alpha = alpha,
         posterior = unname(drop(predict(model, data$queries, s = lambda, type = "response"))))
  }
  nets <- function(data) Map(net, list(data), c(0.1, 0.01, 0.02, 0.3), c(0.5, 1, 0.2, 0))
  components <- function(data, count) {
    frame <- data.frame(Y = I(model.matrix(~ data$y - 1)), X = I(data$X))
    model <- pls::plsr(Y ~ X, count, data = frame, scale = TRUE, method = "kernelpls")
    queries <- predict(model, data.frame(X = I(data$queries)), type = "scores")
    unname(predict(MASS::lda(unclass(pls::scores(model)), data$y), queries)$posterior)
  }
  sets <- list(tall = tall, wide = wide, pair = pair)
  largest <- function(data) {
    suppressWarnings(glmnet::glmnet(data$X, data$y, "multinomial", alpha = 0.5))$lambda[1]
  }
  list(glmnet = lapply(sets, nets), largest_lambda = lapply(sets, largest),
       pls = lapply(sets, function(data) lapply(1:4, components, data = data)))
}

counts <- function() {
  depths <- exp(rnorm(14, sd = 0.6))
  X <- matrix(rnbinom(150 * 14, mu = exp(rnorm(150, 2.5, 2)) %o% depths, size = 3), 150)
  X[1:5, 1:4] <- 40 * X[1:5, 1:4]
  normalised <- edgeR::calcNormFactors(edgeR::DGEList(X))
  flat <- pair$X
  flat[, 1] <- (pair$y == "b") / 100
  fit <- limma::eBayes(limma::lmFit(t(flat), model.matrix(~ pair$y))[, -1])
  list(
    sequenced = t(X), tmm_log_cpm = t(unname(edgeR::cpm(normalised, log = TRUE))),
    kept = unname(edgeR::filterByExpr(X)),
    kept_of_six = unname(edgeR::filterByExpr(X[, 1:6], min.count = 5, min.total.count = 90)),
    moderated_flat = as.vector(fit$t)
  )
}

cohorts <- function() {
  genes <- seq(5, 12, length.out = 30)
  training <- round(matrix(rnorm(30 * 16, genes, 0.8), 30), 3)
  shifted <- 0.8 * genes + rnorm(30, 1, 0.5)
  new <- round(matrix(rnorm(30 * 12, shifted, exp(rnorm(30, sd = 0.3))), 30), 3)
  adjusted <- sva::ComBat(cbind(training, new), rep(1:2, c(16, 12)), ref.batch = 1)[, -(1:16)]
  ill <- rep(0:1, c(23, 14))
  marker <- round(rnorm(37, ill), 1)
  wilson <- function(right) prop.test(sum(right), length(right), correct = FALSE)$conf.int
  list(cohorts = list(
    training = t(training), new = t(new), adjusted = t(adjusted), ill = ill, marker = marker,
    auc = as.vector(pROC::ci.auc(ill, marker, direction = "<", method = "delong")),
    error = wilson((marker > 0.55) != ill), sensitivity = wilson(marker[ill == 1] > 0.55),
    specificity = wilson(marker[ill == 0] < 0.55)
  ))
}

part <- commandArgs(TRUE)[1]
jsonlite::write_json(get(part)(), paste0(part, ".json"), digits = I(13), auto_unbox = TRUE)
