package dev.tagma.internal.archive.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PlanTest {
  private static final Hazards BASELINE = new Hazards(10, 2, 100, 10);

  /** The example of section 5.3 of the dissertation. */
  @Test
  void redundancyAcrossProvidersIsWorthFourNinesMoreThanTheSameWithinThem() {
    List<Plan> plans = Plan.within(6, List.of(8, 8, 8), BASELINE, 10);
    assertThat(plans).map(Plan::need).containsExactly(1, 2, 3);
    assertThat(plans.get(0).codes()).containsOnly(new Plan.Code(8, 4));
    assertThat(plans.get(1).codes()).containsOnly(new Plan.Code(8, 2));
    assertThat(plans.get(0).nines() - plans.get(1).nines()).isCloseTo(4, within(0.1));
    // All three fail in one of 1,825 epochs.
    assertThat(plans.get(0).loss())
        .isCloseTo(1825 * Math.pow(10 / 36_500.0, 3), withinPercentage(0.01));
  }

  @Test
  void aPlanKeepsToItsBudgetAndIsNearTheBestOfAll() {
    SplittableRandom random = new SplittableRandom(1);
    for (int round = 0; round < 200; round++) {
      List<Integer> disks = random.ints(3, 1, 10).boxed().toList();
      double budget = random.nextDouble(1, 8);
      double best = 1;
      for (int choice = 0; choice < 3 * 9 * 9 * 9; choice++) {
        int[] needed = {choice % 9, choice / 9 % 9, choice / 81 % 9};
        List<Plan.Code> codes = IntStream.range(0, 3)
            .mapToObj(i -> new Plan.Code(disks.get(i), 1 + needed[i] % disks.get(i)))
            .toList();
        int need = 1 + choice / 729;
        best = new Plan(need, codes, 0).overhead() > budget
            ? best
            : Math.min(best, BASELINE.loss(need, codes, 10));
      }
      Plan plan = Plan.within(budget, disks, BASELINE, 10).get(0);
      assertThat(plan.overhead()).isLessThanOrEqualTo(budget);
      assertThat(plan.loss()).as("%s within %s", disks, budget).isLessThan(2 * best);
    }
  }
}
