package dev.tagma.internal.archive.plan;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A choice of erasure codes: one across the providers, and one across the disks of each provider.
 * Choosing both together is the informed hierarchical encoding of SafeStore (Kotla, 2008), section
 * 5.3.2.
 *
 * <p>SafeStore's heuristic minimises {@code need}, and spreads the remaining budget evenly. This
 * class makes a plan for every {@code need} instead, and spends the remaining budget greedily.
 *
 * @param need how many providers suffice to restore an object
 * @param codes the code across each provider's disks, by provider index
 * @param loss the chance of losing a given object
 */
public record CodingPlan(int need, List<DiskCode> codes, double loss) {
  /**
   * The tolerance in comparisons with the budget, so that a rounding error does not exclude a plan
   * that costs exactly the budget.
   */
  private static final double EPSILON = 1e-9;

  /** The code within one provider: any {@code needed} of its {@code disks} restore its shard. */
  public record DiskCode(int disks, int needed) {
    double overhead() {
      return (double) disks / needed;
    }

    DiskCode stronger() {
      return new DiskCode(disks, needed - 1);
    }

    @Override
    public String toString() {
      return "(" + disks + "," + needed + ")";
    }
  }

  /**
   * Returns one plan for each value of {@code need} that the budget allows, the most durable first.
   *
   * @param overhead the budget, in bytes on all disks for each byte of data
   * @param disks how many disks each provider has
   * @param years the period for which the chance of loss is computed
   */
  public static List<CodingPlan> withinBudget(
      double overhead, List<Integer> disks, FailureModel failureModel, double years) {
    return IntStream.rangeClosed(1, disks.size())
        .filter(need -> disks.size() <= need * overhead + EPSILON)
        .mapToObj(need -> {
          List<DiskCode> codes =
              chooseDiskCodes(need * overhead - disks.size(), disks, failureModel);
          return new CodingPlan(need, codes, failureModel.loss(need, codes, years));
        })
        .sorted(Comparator.comparingDouble(CodingPlan::loss))
        .toList();
  }

  /**
   * Returns the bytes on all disks for each byte of data: the sum of each provider's {@code disks /
   * needed}, divided by {@code need}. For example, three providers with the code (8,4) and a
   * {@code need} of 1 give 6. See SafeStore, appendix B.2.
   */
  public double overhead() {
    return codes.stream().mapToDouble(DiskCode::overhead).sum() / need;
  }

  /** Returns the durability as a number of nines: 3 for a chance of loss of 0.001. */
  public double nines() {
    return -Math.log10(loss);
  }

  /**
   * Chooses each provider's code greedily. It starts with no redundancy, and repeatedly takes the
   * affordable step that lowers a provider's chance of loss most for its extra storage.
   *
   * @param budget by how much the sum of the codes' overheads may grow
   */
  private static List<DiskCode> chooseDiskCodes(
      double budget, List<Integer> disks, FailureModel failureModel) {
    List<DiskCode> codes = disks.stream()
        .map(n -> new DiskCode(n, n))
        .collect(Collectors.toCollection(ArrayList::new));
    for (double left = budget + EPSILON; ; ) {
      double affordable = left;
      Optional<DiskCode> best = codes.stream()
          .filter(code -> code.needed() > 1 && extraOverhead(code) <= affordable)
          .max(Comparator.comparingDouble(
              code -> (failureModel.diskLoss(code.disks(), code.needed())
                      - failureModel.diskLoss(code.disks(), code.needed() - 1))
                  / extraOverhead(code)));
      if (best.isEmpty()) {
        return codes;
      }
      left -= extraOverhead(best.get());
      codes.set(codes.indexOf(best.get()), best.get().stronger());
    }
  }

  /** Returns by how much a code's overhead grows if it needs one disk fewer. */
  private static double extraOverhead(DiskCode code) {
    return code.stronger().overhead() - code.overhead();
  }
}
