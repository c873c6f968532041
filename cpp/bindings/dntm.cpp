#include <chrono>
#include <mutex>

#include "bindings/arrays.hpp"
#include "dntm/evidence.hpp"
#include "dntm/inference.hpp"
#include "dntm/samples.hpp"
#include "dntm/start.hpp"

namespace trailmix::bindings {
namespace {

using namespace dntm;
using namespace py::literals;

Poll ctrl_c() {
  return [progress = std::shared_ptr<Progress>(new Progress(watch_for_ctrl_c()))] {
    progress->should_stop();
  };
}

// A Corpus with its own copy of the arrays, which no other thread can change once checked.
struct OwnedCorpus {
  OwnedCorpus(const Array<Code>& given_labels, const Array<Index>& given_offsets, Code n_labels,
              Code n_known, int ngram, Code stride)
      : labels(copy_of(given_labels)),
        offsets(copy_of(given_offsets)),
        corpus(labels, offsets, n_labels, n_known, ngram, stride) {}

  std::vector<Code> labels;
  std::vector<Index> offsets;
  Corpus corpus;
};

// A sampler and its samples. The GIL is released while they work, so they have a lock of their own.
struct Chain {
  Chain(const NgramIndex& index, Priors priors, std::vector<Topic> start, std::uint64_t seed,
        int n_threads)
      : sampler(index, std::move(priors), std::move(start), seed, n_threads), sums(sampler) {}

  template <class Work>
  auto locked(const Work& work) {
    return without_gil([&] {
      const std::scoped_lock guard(lock);
      return work();
    });
  }

  Sampler sampler;
  SampleSums sums;
  std::mutex lock;
};

void bind_index(py::module_& module) {
  py::class_<OwnedCorpus>(module, "Corpus")
      .def(py::init<const Array<Code>&, const Array<Index>&, Code, Code, int, Code>(), "labels"_a,
           "offsets"_a, "n_labels"_a, "n_known"_a, "ngram"_a, "stride"_a)
      .def("count_ngrams",
           [](const OwnedCorpus& owned) { return to_array(owned.corpus.count_ngrams()); });

  py::class_<NgramIndex>(module, "NgramIndex")
      .def(py::init([](const OwnedCorpus& owned, int n_groups, int n_threads) {
             return without_gil([&] {
               return std::make_unique<NgramIndex>(owned.corpus, n_groups, n_threads, ctrl_c());
             });
           }),
           "corpus"_a, "n_groups"_a, "n_threads"_a)
      .def_property_readonly("n_rows", &NgramIndex::n_rows)
      .def_property_readonly("n_pairs", [](const NgramIndex& index) { return index.pairs.size(); })
      .def_readonly("n_groups", &NgramIndex::n_groups)
      .def(
          "starting_topics",
          [](const NgramIndex& index, int n_topics, Code bands, std::uint64_t seed, int n_threads) {
            return to_array(without_gil([&] {
              return starting_topics(index, n_topics, bands, seed, n_threads, ctrl_c());
            }));
          },
          "n_topics"_a, "bands"_a, "seed"_a, "n_threads"_a)
      .def("block_starts", [](const NgramIndex& index) { return to_array(index.block_starts); })
      .def("fields", [](const NgramIndex& index) {
        return to_array(index.fields, {index.ngram + 1, index.size()});
      });
}

void bind_chain(py::module_& module) {
  py::class_<Chain>(module, "GibbsChain")
      .def(py::init([](const NgramIndex& index, const Array<double>& alpha,
                       const Array<double>& beta, bool joint, const Array<Topic>& start,
                       std::uint64_t seed, int n_threads) {
             const Priors priors{copy_of(alpha), copy_of(beta), joint};
             auto topics = copy_of(start);
             return without_gil([&] {
               return std::make_unique<Chain>(index, priors, std::move(topics), seed, n_threads);
             });
           }),
           "index"_a, "alpha"_a, "beta"_a, "joint"_a, "start"_a, "seed"_a, "n_threads"_a,
           py::keep_alive<1, 2>())
      .def_static("row_width", [](Topic n_topics) { return row_width(n_topics); })
      .def("run_stages",
           [](Chain& chain, Index n) {
             return chain.locked([&] { return chain.sampler.run_stages(n); });
           })
      .def(
          "log_joint",
          [](Chain& chain, bool learn_priors) {
            return chain.locked([&] {
              const Evidence evidence(chain.sampler);
              if (learn_priors) chain.sampler.set_priors(evidence.improve(chain.sampler.priors()));
              return evidence.log_joint(chain.sampler.priors());
            });
          },
          "learn_priors"_a)
      .def("topics",
           [](Chain& chain) {
             return to_array(chain.locked([&] { return chain.sampler.topics(); }));
           })
      .def("priors",
           [](Chain& chain) {
             auto priors = chain.locked([&] { return chain.sampler.priors(); });
             return py::make_tuple(to_array(std::move(priors.alpha)),
                                   to_array(std::move(priors.beta)));
           })
      .def("keep_sample", [](Chain& chain) { chain.locked([&] { chain.sums.add(); }); })
      .def("mean_counts", [](Chain& chain) {
        auto [documents, firsts, pairs] = chain.locked([&] {
          return std::tuple(chain.sums.documents(), chain.sums.firsts(), chain.sums.pairs());
        });
        const NgramIndex& index = chain.sampler.index();
        const int n_topics = chain.sampler.n_topics();
        return py::make_tuple(to_array(std::move(documents), {index.n_documents(), n_topics}),
                              to_array(std::move(firsts), {index.n_labels, n_topics}),
                              to_array(std::move(pairs.keys)), to_array(std::move(pairs.starts)),
                              to_array(std::move(pairs.topics)), to_array(std::move(pairs.counts)));
      });
}

void bind_inference(py::module_& module) {
  py::class_<PairTable>(module, "PairTable")
      .def(py::init([](const Array<Index>& keys, const Array<Index>& starts,
                       const Array<Code>& topics, const Array<double>& values, Code n_labels,
                       int ngram, int n_topics) {
             return std::make_unique<PairTable>(copy_of(keys), copy_of(starts), copy_of(topics),
                                                copy_of(values), n_labels, ngram, n_topics);
           }),
           "keys"_a, "starts"_a, "topics"_a, "values"_a, "n_labels"_a, "ngram"_a, "n_topics"_a);

  module.def(
      "infer_topics",
      [](const OwnedCorpus& owned, const Array<double>& alpha, const Array<double>& base,
         const PairTable& boosts, const Array<double>& contexts, const Array<double>& betas,
         double outcomes, int n_sweeps, bool each_ngram, int n_threads) {
        const TopicModel model{view(alpha),    view(base),  boosts,
                               view(contexts), view(betas), outcomes};
        auto out = without_gil(
            [&] { return infer_topics(model, owned.corpus, n_sweeps, each_ngram, n_threads); });
        return py::make_tuple(
            to_array(std::move(out.counts), {owned.corpus.documents.size(), alpha.size()}),
            to_array(std::move(out.positions)), to_array(std::move(out.topics)),
            to_array(std::move(out.log_likelihoods)));
      },
      "corpus"_a, "alpha"_a, "base"_a, "boosts"_a, "contexts"_a, "betas"_a, "outcomes"_a,
      "n_sweeps"_a, "each_ngram"_a, "n_threads"_a);

  module.def(
      "score_documents",
      [](const OwnedCorpus& owned, const Array<double>& alpha, const Array<double>& firsts,
         const Array<double>& band_shares, const PairTable& boosts, const PairTable& band_boosts,
         Index block, int n_threads) {
        const Predictor model{view(alpha), view(firsts), view(band_shares), boosts, band_boosts};
        return to_array(
            without_gil([&] { return score_documents(model, owned.corpus, block, n_threads); }));
      },
      "corpus"_a, "alpha"_a, "firsts"_a, "band_shares"_a, "boosts"_a, "band_boosts"_a, "block"_a,
      "n_threads"_a);
}

}  // namespace

void bind_dntm(py::module_& module) {
  bind_index(module);
  bind_chain(module);
  bind_inference(module);
}

}  // namespace trailmix::bindings
