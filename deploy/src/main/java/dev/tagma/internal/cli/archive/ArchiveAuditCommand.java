package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ProofOfMisbehaviour;
import dev.tagma.internal.archive.owner.Audit;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotCatalog;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.text.Text;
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

/**
 * The {@code tagma archive audit} and {@code tagma archive repair} commands. Both check that every
 * provider holds every object, and {@code repair} also replaces what is lost. A provider is
 * challenged to prove that it does, except that an S3 bucket can only be asked for each object's
 * expiry. A sample of the objects is also fetched and checked.
 */
abstract class ArchiveAuditCommand implements Callable<Integer> {
  private final boolean repairs;

  @Mixin
  private OwnerFolderOption owner = new OwnerFolderOption();

  @Option(
      names = "--spot-check",
      paramLabel = "PERCENT",
      description = "How much of each provider's objects to fetch (default: ${DEFAULT-VALUE}).")
  private String percent;

  @Parameters(
      paramLabel = "SNAPSHOT",
      description = "The ids of the snapshots to check (default: all).")
  private List<String> ids = new ArrayList<>();

  /** The {@code audit} command, which by default fetches 1% of the objects to check them. */
  @Command(
      name = "audit",
      description =
          "Asks each provider about every object, and checks a random sample of the answers. Exits with 1 on any loss.")
  static final class AuditOnly extends ArchiveAuditCommand {
    AuditOnly() {
      super(false, "1");
    }
  }

  /** The {@code repair} command, which by default fetches and checks every object. */
  @Command(
      name = "repair",
      description =
          "Audits, and gives each provider what it lacks, from the others. Exits with 1 if any loss remains.")
  static final class AuditAndRepair extends ArchiveAuditCommand {
    AuditAndRepair() {
      super(true, "100");
    }
  }

  private ArchiveAuditCommand(boolean repairs, String percent) {
    this.repairs = repairs;
    this.percent = percent;
  }

  @Override
  public Integer call() throws IOException {
    String number = percent.strip().replaceFirst("%$", "");
    ConfigException.require(
        number.matches("[0-9]*\\.?[0-9]+") && Double.parseDouble(number) <= 100,
        "--spot-check must be a number from 0 to 100");
    try (OwnerFolderOption.OpenArchive archive = owner.open();
        ScratchSpace scratch = archive.newScratch()) {
      Audit.Report report;
      try (ProgressBar bar = new ProgressBar(repairs ? "repairing" : "auditing")) {
        report = new Audit(archive.providers(), scratch, new SecureRandom(), repairs)
            .run(selectedSnapshots(archive.snapshots()), Double.parseDouble(number), bar);
      }
      for (int index = 0; index < report.providers().size(); index++) {
        printFindings(archive, index, report.providers().get(index));
      }
      report.unreadable().forEach(System.out::println);
      if (report.unrestorable() > 0) {
        System.out.println(
            report.unrestorable() + " packs cannot be restored from the providers that answer.");
      }
      if (!archive.snapshots().wereListsComplete()) {
        System.out.println("Not every provider's snapshots could be listed.");
      }
      boolean isSound =
          report.isSound() && (archive.snapshots().wereListsComplete() || !ids.isEmpty());
      System.out.println(
          isSound
              ? "No loss " + (repairs ? "remains" : "was found") + " in "
                  + Text.count(report.snapshots(), "snapshot") + "."
              : !report.foundDamage()
                  ? "Not everything could be checked. See the warnings for why; a repair cannot fix that."
                  : repairs
                      ? "Some loss remains."
                      : "Data is at risk. Repair it with: tagma archive repair");
      return isSound ? 0 : ExitStatus.FAILED;
    }
  }

  private List<SnapshotCatalog.Snapshot> selectedSnapshots(SnapshotCatalog snapshots)
      throws IOException {
    List<SnapshotCatalog.Snapshot> chosen = new ArrayList<>();
    for (String id : ids) {
      chosen.add(snapshots.find(id));
    }
    return ids.isEmpty() ? snapshots.list() : chosen;
  }

  /**
   * Prints one provider's findings, and saves any proofs of its misbehaviour in the owner's folder.
   */
  private void printFindings(
      OwnerFolderOption.OpenArchive archive, int index, Audit.ProviderFindings found) {
    StringBuilder line = new StringBuilder("%s: %s objects, %s fetched"
        .formatted(archive.providers().members().get(index).label(), found.objects, found.sampled));
    found.faults.forEach((fault, count) -> line.append(", ")
        .append(count)
        .append(
            switch (fault) {
              case UNANSWERED -> " unanswered";
              case LOST -> " lost";
              case EXPIRES_EARLY -> " expiring early";
              case FALSE_ANSWER -> " lied about";
            }));
    System.out.println(
        line + (repairs && found.faultCount() > 0 ? "; " + found.repaired + " repaired" : ""));
    for (ProofOfMisbehaviour proof : found.proofs) {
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
        archive.providers().warn("a proof of misbehaviour cannot be kept: " + Text.reason(e));
      }
    }
  }
}
