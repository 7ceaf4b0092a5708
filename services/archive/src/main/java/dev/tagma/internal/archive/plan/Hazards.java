package dev.tagma.internal.archive.plan;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * How often disks and whole providers lose data, and how long each takes to mend. They fail
 * independently, and all that has failed is mended at the end of each epoch, which is the shorter
 * of the two times to mend.
 */
public record Hazards(
    double diskYears, double diskRepairDays, double providerYears, double providerRepairDays) {
  private static final double YEAR_DAYS = 365;

  /** Returns the chance that fewer than m of n disks are sound. */
  double diskLoss(int n, int m) {
    return tooFew(Collections.nCopies(n, diskRepairDays / (diskYears * YEAR_DAYS)), m);
  }

  /** Returns the chance of losing an object within so many years. */
  double loss(int need, List<Plan.Code> codes, double years) {
    double whole = providerRepairDays / (providerYears * YEAR_DAYS);
    double inAnEpoch = tooFew(
        codes.stream()
            .map(code -> whole + (1 - whole) * diskLoss(code.disks(), code.needed()))
            .toList(),
        need);
    return -Math.expm1(
        years * YEAR_DAYS / Math.min(diskRepairDays, providerRepairDays) * Math.log1p(-inAnEpoch));
  }

  /** Adds up the ways to fail, since one minus the ways to survive would round to nothing. */
  private static double tooFew(List<Double> failures, int needed) {
    double[] survivors = new double[failures.size() + 1];
    survivors[0] = 1;
    for (double failure : failures) {
      for (int count = survivors.length - 1; count >= 0; count--) {
        survivors[count] =
            survivors[count] * failure + (count == 0 ? 0 : survivors[count - 1] * (1 - failure));
      }
    }
    return Math.min(1, Arrays.stream(survivors, 0, needed).sum());
  }
}
