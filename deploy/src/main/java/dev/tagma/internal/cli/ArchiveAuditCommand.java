package dev.tagma.internal.cli;

import dev.tagma.internal.archive.Proof;
import dev.tagma.internal.archive.owner.Audit;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The two commands that check every object, of which one also mends. */
abstract class ArchiveAuditCommand implements Callable<Integer> {
  private final boolean mends;

  @Mixin
  private OwnerOption owner = new OwnerOption();

  @Option(
      names = "--spot-check",
      paramLabel = "PERCENT",
      description = "How much of each provider's objects to fetch (default: ${DEFAULT-VALUE}).")
  private String percent;

  @Parameters(
      paramLabel = "SNAPSHOT",
      description = "The ids of the snapshots to check (default: all).")
  private List<String> ids = new ArrayList<>();

  @Command(
      name = "audit",
      description =
          "Challenges each provider for every object, and checks a random sample of the answers. Exits with 1 on any loss.")
  static final class Check extends ArchiveAuditCommand {
    Check() {
      super(false, "1");
    }
  }

  @Command(
      name = "repair",
      description =
          "Audits, and gives each provider what it lacks, from the others. Exits with 1 if any loss remains.")
  static final class Mend extends ArchiveAuditCommand {
    Mend() {
      super(true, "100");
    }
  }

  private ArchiveAuditCommand(boolean mends, String percent) {
    this.mends = mends;
    this.percent = percent;
  }

  @Override
  public Integer call() throws IOException {
    String number = percent.strip().replaceFirst("%$", "");
    ConfigException.require(
        number.matches("[0-9]*\\.?[0-9]+") && Double.parseDouble(number) <= 100,
        "--spot-check must be a number from 0 to 100");
    try (OwnerOption.Open archive = owner.open();
        Scratch scratch = archive.newScratch()) {
      Audit.Report report;
      try (ProgressBar bar = new ProgressBar(mends ? "repairing" : "auditing")) {
        report = new Audit(archive.panel(), scratch, new SecureRandom(), mends)
            .run(chosen(archive.snapshots()), Double.parseDouble(number), bar);
      }
      for (int index = 0; index < report.providers().size(); index++) {
        show(archive, index, report.providers().get(index));
      }
      report.unreadable().forEach(System.out::println);
      if (report.unrecoverable() > 0) {
        System.out.println(
            report.unrecoverable() + " packs cannot be restored from the providers that answer.");
      }
      if (!archive.snapshots().wereListsComplete()) {
        System.out.println("Not every provider's snapshots could be listed.");
      }
      boolean isSound =
          report.isSound() && (archive.snapshots().wereListsComplete() || !ids.isEmpty());
      System.out.println(
          isSound
              ? "No loss " + (mends ? "remains" : "was found") + " in "
                  + Text.count(report.snapshots(), "snapshot") + "."
              : !report.foundDamage()
                  ? "Not everything could be checked. See the warnings for why; a repair cannot mend that."
                  : mends
                      ? "Some loss remains."
                      : "Data is at risk. Mend it with: tagma archive repair");
      return isSound ? 0 : Main.FAILED;
    }
  }

  private List<Snapshots.Snapshot> chosen(Snapshots snapshots) throws IOException {
    List<Snapshots.Snapshot> chosen = new ArrayList<>();
    for (String id : ids) {
      chosen.add(snapshots.find(id));
    }
    return ids.isEmpty() ? snapshots.list() : chosen;
  }

  private void show(OwnerOption.Open archive, int index, Audit.Findings found) {
    StringBuilder line = new StringBuilder("%s: %s objects, %s fetched"
        .formatted(archive.panel().members().get(index).label(), found.objects, found.sampled));
    found.faults.forEach((fault, count) -> line.append(", ")
        .append(count)
        .append(
            switch (fault) {
              case UNANSWERED -> " unanswered";
              case LOST -> " lost";
              case EXPIRES_EARLY -> " expiring early";
              case LIED -> " lied about";
            }));
    System.out.println(line + (mends && found.faulty() > 0 ? "; " + found.mended + " mended" : ""));
    for (Proof proof : found.proofs) {
      Path file = archive
          .folder()
          .path()
          .resolve("proofs/provider-" + index + "-"
              + proof.subject().name().hash().toString().substring(0, 12));
      try {
        Files.createDirectories(file.resolveSibling(""));
        Folders.replace(file, proof.encode());
        System.out.println("  proof of misbehaviour: " + file);
      } catch (IOException e) {
        archive.panel().warn("a proof of misbehaviour cannot be kept: " + Text.reason(e));
      }
    }
  }
}
