package dev.tagma.internal.archive.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CodingPlanTest {
  /** The baseline failure model of SafeStore (Kotla, 2008), section 5.3.1. */
  private static final FailureModel BASELINE = new FailureModel(10, 2, 100, 10);

  /**
   * Reproduces the example in SafeStore, section 5.3: three providers with eight disks each, and an
   * overhead of 6.
   */
  @Test
  void redundancyAcrossProvidersIsWorthFourNinesMoreThanTheSameWithinThem() {
    List<CodingPlan> plans = CodingPlan.withinBudget(6, List.of(8, 8, 8), BASELINE, 10);
    assertThat(plans).map(CodingPlan::need).containsExactly(1, 2, 3);
    assertThat(plans.get(0).codes()).containsOnly(new CodingPlan.DiskCode(8, 4));
    assertThat(plans.get(1).codes()).containsOnly(new CodingPlan.DiskCode(8, 2));
    assertThat(plans.get(0).nines() - plans.get(1).nines()).isCloseTo(4, within(0.1));
    // Nearly all of the risk is that all three providers fail in the same interval. Ten years have
    // 1,825 intervals of two days.
    assertThat(plans.get(0).loss())
        .isCloseTo(1825 * Math.pow(10 / 36_500.0, 3), withinPercentage(0.01));
  }

  @Test
  void aPlanKeepsToItsBudgetAndIsWithinTwiceTheOptimalLoss() {
    SplittableRandom random = new SplittableRandom(1);
    for (int round = 0; round < 200; round++) {
      List<Integer> disks = random.ints(3, 1, 10).boxed().toList();
      double budget = random.nextDouble(1, 8);
      double best = 1;
      for (int choice = 0; choice < 3 * 9 * 9 * 9; choice++) {
        int[] needed = {choice % 9, choice / 9 % 9, choice / 81 % 9};
        List<CodingPlan.DiskCode> codes = IntStream.range(0, 3)
            .mapToObj(i -> new CodingPlan.DiskCode(disks.get(i), 1 + needed[i] % disks.get(i)))
            .toList();
        int need = 1 + choice / 729;
        best = new CodingPlan(need, codes, 0).overhead() > budget
            ? best
            : Math.min(best, BASELINE.loss(need, codes, 10));
      }
      CodingPlan plan = CodingPlan.withinBudget(budget, disks, BASELINE, 10).get(0);
      assertThat(plan.overhead()).isLessThanOrEqualTo(budget);
      assertThat(plan.loss()).as("%s within %s", disks, budget).isLessThan(2 * best);
    }
  }
}
