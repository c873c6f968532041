// The mixture of Markov chains, as a problem for the search in em/.
#pragma once

#include "chains/prior.hpp"
#include "em/problem.hpp"

namespace trailmix::chains {

// Counted data. `whole` is what is fitted, and `local` is plain counts in this process, on which
// the search can make its moves. They are usually one. But for a log on a Dask cluster `local` is a
// copy or a sample, and for personal chains it holds each unit's expected draws.
struct Dataset {
  std::shared_ptr<const Cells> cells;
  std::shared_ptr<const Data> whole;
  std::shared_ptr<const Counts> local;
  bool local_is_sample = false;              // then it has no covariates
  std::shared_ptr<const Counts> covariates;  // of each unit of the whole, alone; or null

  [[nodiscard]] bool has_stand_in() const { return whole != local; }
  [[nodiscard]] double n_events() const;
  // Whether there are so few events for a chain of this order that clusters are sought at a lower
  // one.
  [[nodiscard]] bool is_thin_for_its_order() const;
};

class ChainProblem : public em::Problem {
 public:
  // `slope_precision` is that of a normal prior on the logit's slopes.
  ChainProblem(Dataset data, std::shared_ptr<const Prior> prior, int n_clusters,
               double slope_precision);

  [[nodiscard]] const Dataset& data() const { return data_; }
  [[nodiscard]] const Prior& prior() const { return *prior_; }
  [[nodiscard]] const RowPrior& row_prior() const { return rows_; }
  [[nodiscard]] double slope_precision() const { return slope_precision_; }

  // The M-step without covariates: the logs of the cells and of the clusters' shares. Returns the
  // log prior up to a constant.
  double maximise_chains(const Table& statistics, Table& logs, int n_threads) const;

  // The same, into a new table.
  [[nodiscard]] Table logs_of(const Table& statistics, int n_threads) const;

  // The statistics that these log-parameters lead to.
  [[nodiscard]] Table expect(const Table& logs, int n_threads) const;

  [[nodiscard]] em::Shape shape() const override { return shape_; }
  [[nodiscard]] double pass_cost() const override;
  [[nodiscard]] std::unique_ptr<em::Steps> steps(int n_threads) const override;
  [[nodiscard]] em::Fit random_start(Random& random, int n_threads) const override;
  [[nodiscard]] em::Fit fill_empty_cluster(const em::Fit& fit, Random& random,
                                           int n_threads) const override;
  [[nodiscard]] std::unique_ptr<em::Moves> moves(const em::Fit& best,
                                                 const em::MoveOptions& options,
                                                 Progress& progress) const override;
  [[nodiscard]] double prior_weight() const override;
  [[nodiscard]] std::unique_ptr<em::Problem> with_prior_scaled(double factor) const override;
  [[nodiscard]] std::optional<em::StandIn> warm_up_sample(Random random,
                                                          int n_threads) const override;
  [[nodiscard]] std::optional<em::StandIn> search_instead(int n_threads) const override;

 private:
  [[nodiscard]] std::unique_ptr<ChainProblem> on(std::shared_ptr<const Counts> counts) const;
  [[nodiscard]] em::StandIn one_order_lower(int n_threads) const;

  Dataset data_;
  std::shared_ptr<const Prior> prior_;
  RowPrior rows_;
  em::Shape shape_;
  double slope_precision_;
};

}  // namespace trailmix::chains
