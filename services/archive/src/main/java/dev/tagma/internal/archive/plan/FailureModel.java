package dev.tagma.internal.archive.plan;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * The model of how often disks and whole providers lose data, from SafeStore (Kotla, 2008), section
 * 5.3.1 and appendix B.1.
 *
 * <p>Time is divided into intervals of {@code min(diskRepairDays, providerRepairDays)}, which
 * SafeStore calls epochs. All that has failed is repaired at the end of each interval. Within an
 * interval, each disk and each provider fails independently, with the chance {@code repair time /
 * mean time to loss}. For example, 2 days and 10 years give 2 / 3650.
 *
 * @param diskYears the mean time until a disk loses data
 * @param diskRepairDays the time to repair a disk's loss
 * @param providerYears the mean time until a whole provider loses data
 * @param providerRepairDays the time to notice and repair a provider's loss
 */
public record FailureModel(
    double diskYears, double diskRepairDays, double providerYears, double providerRepairDays) {
  private static final double YEAR_DAYS = 365;

  /** Returns the chance that fewer than m of a provider's n disks survive one interval. */
  double diskLoss(int n, int m) {
    return chanceOfTooFew(Collections.nCopies(n, diskRepairDays / (diskYears * YEAR_DAYS)), m);
  }

  /**
   * Returns the chance of losing a given object within {@code years}. That is {@code 1 - (1 -
   * p)^intervals}, where p is the chance that fewer than {@code need} providers keep their shards
   * through one interval.
   */
  double loss(int need, List<CodingPlan.DiskCode> codes, double years) {
    double providerFailure = providerRepairDays / (providerYears * YEAR_DAYS);
    double lossPerInterval = chanceOfTooFew(
        codes.stream()
            .map(code ->
                providerFailure + (1 - providerFailure) * diskLoss(code.disks(), code.needed()))
            .toList(),
        need);
    return -Math.expm1(years
        * YEAR_DAYS
        / Math.min(diskRepairDays, providerRepairDays)
        * Math.log1p(-lossPerInterval));
  }

  /**
   * Returns the chance that fewer than {@code needed} components survive, given each one's chance
   * of failing. It sums the cases that fail, because 1 minus the sum of the cases that survive
   * would round to 0.
   */
  private static double chanceOfTooFew(List<Double> failureChances, int needed) {
    // survivors[k] is the chance that exactly k of the components so far survive.
    double[] survivors = new double[failureChances.size() + 1];
    survivors[0] = 1;
    for (double failure : failureChances) {
      for (int count = survivors.length - 1; count >= 0; count--) {
        survivors[count] =
            survivors[count] * failure + (count == 0 ? 0 : survivors[count - 1] * (1 - failure));
      }
    }
    return Math.min(1, Arrays.stream(survivors, 0, needed).sum());
  }
}
