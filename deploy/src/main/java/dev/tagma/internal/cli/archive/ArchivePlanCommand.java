package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderCapacity;
import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.plan.CodingPlan;
import dev.tagma.internal.archive.plan.FailureModel;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.ByteSizes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The {@code tagma archive plan} command, which compares the erasure codes that fit in a storage
 * budget by their chance of losing data.
 */
@Command(
    name = "plan",
    description =
        "Chooses the codes across and within providers for a storage budget, and gives their durability.")
final class ArchivePlanCommand implements Callable<Integer> {
  @Mixin
  private OwnerFolderOption owner = new OwnerFolderOption();

  @Option(
      names = "--disks",
      split = ",",
      paramLabel = "N",
      description = "How many disks each provider has. With -c the providers are asked instead.")
  private @Nullable List<Integer> disks;

  @Option(
      names = "--overhead",
      paramLabel = "X",
      required = true,
      description = "The budget: bytes on all disks for each byte of data.")
  private double overhead;

  @Option(
      names = "--years",
      paramLabel = "X",
      description = "The period over which the chance of loss is computed (default: 10).")
  private double years = 10;

  @Option(
      names = "--disk-years",
      paramLabel = "X",
      description = "The mean time until a disk loses data (default: 10).")
  private double diskYears = 10;

  @Option(
      names = "--disk-repair-days",
      paramLabel = "X",
      description = "The time to repair a disk that has lost data (default: 2).")
  private double diskRepairDays = 2;

  @Option(
      names = "--provider-years",
      paramLabel = "X",
      description = "The mean time until a whole provider loses data (default: 100).")
  private double providerYears = 100;

  @Option(
      names = "--provider-repair-days",
      paramLabel = "X",
      description = "The time to notice and repair a provider's loss (default: 10).")
  private double providerRepairDays = 10;

  @Override
  public Integer call() throws IOException {
    ConfigException.require(
        (disks == null) == owner.isGiven(), "give either --disks or -c DIR/owner");
    ConfigException.require(
        overhead >= 1 && overhead <= 10_000, "--overhead must be from 1 to 10000");
    ConfigException.require(
        DoubleStream.of(years, diskYears, diskRepairDays, providerYears, providerRepairDays)
                .allMatch(time -> time > 0 && time <= 1e6)
            && diskRepairDays < 365 * diskYears
            && providerRepairDays < 365 * providerYears,
        "times must be above 0 and at most 1000000, and a repair quicker than a failure");
    List<Integer> diskCounts = disks == null ? askDiskCounts() : disks;
    OptionValues.requireInRange(
        "the number of providers", diskCounts.size(), 1, OwnerFolder.MAX_PROVIDERS);
    diskCounts.forEach(
        count -> OptionValues.requireInRange("--disks", count, 1, ProviderCapacity.MAX_DISKS));
    List<CodingPlan> plans = CodingPlan.withinBudget(
        overhead,
        diskCounts,
        new FailureModel(diskYears, diskRepairDays, providerYears, providerRepairDays),
        years);
    String row = "%-7s  %8s  %14s  %5s  %s%n";
    System.out.printf(row, "ACROSS", "OVERHEAD", "CHANCE OF LOSS", "NINES", "WITHIN EACH");
    for (CodingPlan plan : plans) {
      System.out.printf(
          row,
          "(" + diskCounts.size() + "," + plan.need() + ")",
          String.format(Locale.ROOT, "%.2f", plan.overhead()),
          String.format(Locale.ROOT, "%.1e", plan.loss()),
          String.format(Locale.ROOT, "%.1f", Math.abs(plan.nines())),
          plan.codes().stream()
              .map(CodingPlan.DiskCode::toString)
              .collect(Collectors.joining(" ")));
    }
    System.out.println("For the first, set in archive.yaml 'need: "
        + plans.get(0).need() + "', and the providers' disks-needed to "
        + plans.get(0).codes().stream()
            .map(code -> Integer.toString(code.needed()))
            .collect(Collectors.joining(", "))
        + ".");
    return 0;
  }

  /**
   * Asks each provider how many disks it has. An S3 bucket does not say, and so counts as one disk.
   */
  private List<Integer> askDiskCounts() throws IOException {
    try (OwnerFolderOption.OpenArchive archive = owner.open()) {
      List<Integer> counts = new ArrayList<>();
      for (ProviderSet.Member member : archive.providers().members()) {
        Optional<ProviderCapacity> offer = archive
            .providers()
            .tryCall(counts.size(), Provider::capacity)
            .orElseThrow(() -> new IOException("a plan needs every provider's answer, or --disks"));
        offer.ifPresent(answer -> System.out.println(
            member.label() + ": " + answer.disks() + " disks, " + ByteSizes.rounded(answer.used())
                + " used of " + ByteSizes.rounded(answer.quota())));
        counts.add(offer.map(ProviderCapacity::disks).orElse(1));
      }
      return counts;
    }
  }
}
