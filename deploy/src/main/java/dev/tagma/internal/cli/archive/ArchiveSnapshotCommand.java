package dev.tagma.internal.cli.archive;

import dev.tagma.client.TagmaException;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.SnapshotRenewal;
import dev.tagma.internal.archive.owner.TooFewProvidersException;
import dev.tagma.internal.archive.tree.SnapshotTaker;
import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.yaml.ByteSizes;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.ToLongBiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code tagma archive snapshot} command, which takes one snapshot, or one in every period. */
@Command(
    name = "snapshot",
    description =
        "Takes a snapshot, and sends only what has changed. Exits with 3 if it left out files that could not be read, kept changing, or are on a file system that is no longer mounted, or if it could not check the mounts.")
final class ArchiveSnapshotCommand implements Callable<Integer> {
  /** The exit status if the snapshot was taken, but some files were or may have been left out. */
  private static final int INCOMPLETE = 3;

  @Mixin
  private OwnerFolderOption owner = new OwnerFolderOption();

  @Mixin
  private SnapshotSourceOptions source = new SnapshotSourceOptions();

  @Option(
      names = "--keep-days",
      paramLabel = "N",
      description = "How long to keep the snapshot, in place of what archive.yaml says.")
  private @Nullable Integer days;

  @Option(
      names = "--full",
      description = "Reads and sends everything, and relies on no earlier snapshot.")
  private boolean full;

  @Option(
      names = "--allow-empty",
      description =
          "Takes the snapshot even if the source is empty, or its file system is no longer mounted. Mounts that are lost below the source are no longer reported.")
  private boolean allowsEmpty;

  @Option(
      names = "--every",
      paramLabel = "PERIOD",
      description =
          "Stays in the foreground, and takes a snapshot in every period, such as 30s, 15m, 6h or 1d.")
  private @Nullable String every;

  @Mixin
  private ParentProcessWatcher parentWatcher = new ParentProcessWatcher();

  @Override
  public Integer call() throws IOException, InterruptedException {
    source.check();
    Optional.ofNullable(days)
        .ifPresent(
            given -> OptionValues.requireInRange("--keep-days", given, 1, ArchiveTime.MAX_DAYS));
    if (every == null) {
      return takeAndReport();
    }
    long period = parsePeriod(every).toMillis();
    parentWatcher.onParentExit(() -> System.exit(0));
    for (boolean isFirst = true; ; isFirst = false) {
      long next = Clock.SYSTEM.elapsedMillis() + period;
      try {
        takeAndReport();
      } catch (IOException | FatalException | TagmaException | ConfigException e) {
        if (isFirst && e instanceof ConfigException) {
          throw e;
        }
        System.err.println(
            "tagma: no snapshot was taken, and it will try again: " + e.getMessage());
      }
      Thread.sleep(Math.max(0, next - Clock.SYSTEM.elapsedMillis()));
    }
  }

  /** Takes a snapshot, prints a summary, and returns the exit status. */
  private int takeAndReport() throws IOException, InterruptedException {
    try (OwnerFolderOption.OpenArchive archive = owner.open();
        ScratchSpace scratch = archive.newScratch()) {
      String name = source.name();
      SnapshotTaker.Result result;
      try {
        result = takeSnapshot(archive, scratch, name);
      } catch (IOException | FatalException | TagmaException | ConfigException e) {
        // Keep the last snapshot from expiring while new ones fail. If too few providers answer,
        // that would fail too.
        if (!(e instanceof TooFewProvidersException)) {
          extendLastSnapshot(archive, name);
        }
        throw e;
      }
      SnapshotRecord record = result.snapshot().record();
      System.out.printf(
          "Snapshot %s has %s and %s, and is kept until %s. Sent %s bytes.%n",
          result.snapshot().id(),
          Text.count(record.files(), "file"),
          ByteSizes.rounded(record.bytes()),
          ArchiveTime.format(record.expiry()),
          archive.providers().sentBytes());
      if (archive.providers().hadErrors()) {
        System.err.println(
            "tagma: warning: not every provider may have it; run 'tagma archive repair' when all are back");
      }
      return result.leftOut() == 0 && !result.missedMountCheck() ? 0 : INCOMPLETE;
    }
  }

  private SnapshotTaker.Result takeSnapshot(
      OwnerFolderOption.OpenArchive archive, ScratchSpace scratch, String name)
      throws IOException, InterruptedException {
    return source.withTree(scratch, archive.folder().path(), root -> {
      try (ProgressBar bar = new ProgressBar("sending")) {
        return SnapshotTaker.take(
            archive.providers(),
            archive.snapshots(),
            scratch,
            new SnapshotTaker.Options(name, root, expiryPolicy(archive), full, allowsEmpty),
            bar.ofTotal(SnapshotTaker.sizeOf(root)));
      }
    });
  }

  private void extendLastSnapshot(OwnerFolderOption.OpenArchive archive, String name) {
    try {
      SnapshotRenewal.renewLast(
              archive.providers(), archive.snapshots(), name, expiryPolicy(archive))
          .ifPresent(renewed -> Warning.print(
              "the source's last snapshot was about to expire, and is kept as " + renewed.id()
                  + " until " + ArchiveTime.format(renewed.record().expiry())));
    } catch (IOException e) {
      Warning.print(
          "the source's last snapshot could not be kept from expiring: " + e.getMessage());
    }
  }

  /**
   * Returns the function that gives a new snapshot's expiry, from its time and the source's earlier
   * snapshots. {@code --keep-days} overrides the archive's retention policy.
   */
  private ToLongBiFunction<Long, List<SnapshotRecord>> expiryPolicy(
      OwnerFolderOption.OpenArchive archive) {
    Integer chosen = days;
    return chosen == null
        ? archive.folder().retention()::expiry
        : (now, earlier) -> now + chosen * ArchiveTime.DAY;
  }

  private static Duration parsePeriod(String typed) {
    Matcher period = Pattern.compile("([1-9][0-9]{0,5}) ?([smhd])")
        .matcher(typed.strip().toLowerCase(Locale.ROOT));
    ConfigException.require(period.matches(), "--every must be such as 30s, 15m, 6h or 1d");
    return Duration.parse(
        (period.group(2).equals("d") ? "P" : "PT") + period.group(1) + period.group(2));
  }
}
