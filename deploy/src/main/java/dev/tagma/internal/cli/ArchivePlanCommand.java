package dev.tagma.internal.cli;

import dev.tagma.internal.archive.Offer;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.owner.Panel;
import dev.tagma.internal.archive.plan.Hazards;
import dev.tagma.internal.archive.plan.Plan;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Sizes;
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

@Command(
    name = "plan",
    description =
        "Chooses the codes across and within providers for a storage budget, and gives their durability.")
final class ArchivePlanCommand implements Callable<Integer> {
  @Mixin
  private OwnerOption owner = new OwnerOption();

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
      description = "The time that the chance of loss is for (default: 10).")
  private double years = 10;

  @Option(
      names = "--disk-years",
      paramLabel = "X",
      description = "The mean time until a disk loses data (default: 10).")
  private double diskYears = 10;

  @Option(
      names = "--disk-repair-days",
      paramLabel = "X",
      description = "The time to mend that (default: 2).")
  private double diskRepairDays = 2;

  @Option(
      names = "--provider-years",
      paramLabel = "X",
      description = "The mean time until a whole provider loses data (default: 100).")
  private double providerYears = 100;

  @Option(
      names = "--provider-repair-days",
      paramLabel = "X",
      description = "The time to notice and mend that (default: 10).")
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
    List<Integer> offered = disks == null ? ask() : disks;
    Main.inRange("the number of providers", offered.size(), 1, OwnerFolder.MAX_PROVIDERS);
    offered.forEach(count -> Main.inRange("--disks", count, 1, Offer.MAX_DISKS));
    List<Plan> plans = Plan.within(
        overhead,
        offered,
        new Hazards(diskYears, diskRepairDays, providerYears, providerRepairDays),
        years);
    String row = "%-7s  %8s  %14s  %5s  %s%n";
    System.out.printf(row, "ACROSS", "OVERHEAD", "CHANCE OF LOSS", "NINES", "WITHIN EACH");
    for (Plan plan : plans) {
      System.out.printf(
          row,
          "(" + offered.size() + "," + plan.need() + ")",
          String.format(Locale.ROOT, "%.2f", plan.overhead()),
          String.format(Locale.ROOT, "%.1e", plan.loss()),
          String.format(Locale.ROOT, "%.1f", Math.abs(plan.nines())),
          plan.codes().stream().map(Plan.Code::toString).collect(Collectors.joining(" ")));
    }
    System.out.println("For the first, set in archive.yaml 'need: "
        + plans.get(0).need() + "', and the providers' disks-needed to "
        + plans.get(0).codes().stream()
            .map(code -> Integer.toString(code.needed()))
            .collect(Collectors.joining(", "))
        + ".");
    return 0;
  }

  /** A bucket tells nothing, and so counts as one disk. */
  private List<Integer> ask() throws IOException {
    try (OwnerOption.Open archive = owner.open()) {
      List<Integer> counts = new ArrayList<>();
      for (Panel.Member member : archive.panel().members()) {
        Optional<Offer> offer = archive
            .panel()
            .ask(counts.size(), Provider::offer)
            .orElseThrow(() -> new IOException("a plan needs every provider's answer, or --disks"));
        offer.ifPresent(told -> System.out.println(member.label() + ": " + told.disks() + " disks, "
            + Sizes.rounded(told.used()) + " used of " + Sizes.rounded(told.quota())));
        counts.add(offer.map(Offer::disks).orElse(1));
      }
      return counts;
    }
  }
}
