package dev.tagma.internal.archive.plan;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * A code across providers, and one within each.
 *
 * @param need how many providers give an object back
 * @param loss the chance of losing a given object
 */
public record Plan(int need, List<Code> codes, double loss) {
  /** So that a budget of 6 is not missed by a rounding error. */
  private static final double SLACK = 1e-9;

  /** Any {@code needed} of a provider's disks give its part back. */
  public record Code(int disks, int needed) {
    double overhead() {
      return (double) disks / needed;
    }

    Code stronger() {
      return new Code(disks, needed - 1);
    }

    @Override
    public String toString() {
      return "(" + disks + "," + needed + ")";
    }
  }

  /**
   * Returns a plan for each number of needed providers that the budget allows, the most durable
   * first.
   */
  public static List<Plan> within(
      double overhead, List<Integer> disks, Hazards hazards, double years) {
    return IntStream.rangeClosed(1, disks.size())
        .filter(need -> disks.size() <= need * overhead + SLACK)
        .mapToObj(need -> {
          List<Code> codes = spend(need * overhead - disks.size(), disks, hazards);
          return new Plan(need, codes, hazards.loss(need, codes, years));
        })
        .sorted(Comparator.comparingDouble(Plan::loss))
        .toList();
  }

  /** Returns the bytes on all disks for each byte of data. */
  public double overhead() {
    return codes.stream().mapToDouble(Code::overhead).sum() / need;
  }

  public double nines() {
    return -Math.log10(loss);
  }

  /** Starts with no redundancy, and again and again buys what removes most risk for its price. */
  private static List<Code> spend(double budget, List<Integer> disks, Hazards hazards) {
    List<Code> codes =
        disks.stream().map(n -> new Code(n, n)).collect(Collectors.toCollection(ArrayList::new));
    for (double left = budget + SLACK; ; ) {
      double affordable = left;
      Optional<Code> best = codes.stream()
          .filter(code -> code.needed() > 1 && price(code) <= affordable)
          .max(Comparator.comparingDouble(code -> (hazards.diskLoss(code.disks(), code.needed())
                  - hazards.diskLoss(code.disks(), code.needed() - 1))
              / price(code)));
      if (best.isEmpty()) {
        return codes;
      }
      left -= price(best.get());
      codes.set(codes.indexOf(best.get()), best.get().stronger());
    }
  }

  private static double price(Code code) {
    return code.stronger().overhead() - code.overhead();
  }
}
