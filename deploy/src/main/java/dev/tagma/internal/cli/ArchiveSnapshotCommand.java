package dev.tagma.internal.cli;

import dev.tagma.client.TagmaException;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.Shortfall;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.SnapshotRenewal;
import dev.tagma.internal.archive.tree.SnapshotTaker;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Sizes;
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

@Command(
    name = "snapshot",
    description =
        "Takes a snapshot, and sends only what has changed. Exits with 3 if it left out files that could not be read, kept changing, or are on a file system that is no longer mounted.")
final class ArchiveSnapshotCommand implements Callable<Integer> {
  private static final int INCOMPLETE = 3;

  @Mixin
  private OwnerOption owner = new OwnerOption();

  @Mixin
  private ArchiveSource source = new ArchiveSource();

  @Option(
      names = "--keep-days",
      paramLabel = "N",
      description = "How long to keep it, in place of what archive.yaml says.")
  private @Nullable Integer days;

  @Option(
      names = "--full",
      description = "Reads and sends everything, and relies on no earlier snapshot.")
  private boolean full;

  @Option(
      names = "--allow-empty",
      description =
          "Takes it even if the source is empty, or its file system is no longer mounted. Mounts that are lost below it are no longer reported.")
  private boolean allowsEmpty;

  @Option(
      names = "--every",
      paramLabel = "PERIOD",
      description = "Stays in the foreground, and takes one every so often: 30s, 15m, 6h or 1d.")
  private @Nullable String every;

  @Mixin
  private Tether tether = new Tether();

  @Override
  public Integer call() throws IOException, InterruptedException {
    source.check();
    Optional.ofNullable(days)
        .ifPresent(given -> Main.inRange("--keep-days", given, 1, Times.MAX_DAYS));
    if (every == null) {
      return takeOne();
    }
    long period = parsePeriod(every).toMillis();
    tether.atEndOfInput(() -> System.exit(0));
    for (boolean isFirst = true; ; isFirst = false) {
      long next = Clock.SYSTEM.elapsedMillis() + period;
      try {
        takeOne();
      } catch (IOException | Halt | TagmaException | ConfigException e) {
        if (isFirst && e instanceof ConfigException) {
          throw e;
        }
        System.err.println(
            "tagma: no snapshot was taken, and it will try again: " + e.getMessage());
      }
      Thread.sleep(Math.max(0, next - Clock.SYSTEM.elapsedMillis()));
    }
  }

  private int takeOne() throws IOException, InterruptedException {
    try (OwnerOption.Open archive = owner.open();
        Scratch scratch = archive.newScratch()) {
      String name = source.name();
      SnapshotTaker.Result result;
      try {
        result = take(archive, scratch, name);
      } catch (IOException | Halt | TagmaException | ConfigException e) {
        if (!(e instanceof Shortfall)) {
          renewLast(archive, name);
        }
        throw e;
      }
      SnapshotRecord record = result.snapshot().record();
      System.out.printf(
          "Snapshot %s has %s and %s, and is kept until %s. Sent %s bytes.%n",
          result.snapshot().id(),
          Text.count(record.files(), "file"),
          Sizes.rounded(record.bytes()),
          Times.show(record.expiry()),
          archive.panel().sentBytes());
      if (archive.panel().hadTrouble()) {
        System.err.println(
            "tagma: warning: not every provider may have it; run 'tagma archive repair' when all are back");
      }
      return result.leftOut() == 0 ? 0 : INCOMPLETE;
    }
  }

  private SnapshotTaker.Result take(OwnerOption.Open archive, Scratch scratch, String name)
      throws IOException, InterruptedException {
    return source.lend(scratch, archive.folder().path(), root -> {
      try (ProgressBar bar = new ProgressBar("sending")) {
        return SnapshotTaker.take(
            archive.panel(),
            archive.snapshots(),
            scratch,
            new SnapshotTaker.Order(name, root, expiry(archive), full, allowsEmpty),
            bar.ofTotal(SnapshotTaker.sizeOf(root)));
      }
    });
  }

  private void renewLast(OwnerOption.Open archive, String name) {
    try {
      SnapshotRenewal.renewLast(archive.panel(), archive.snapshots(), name, expiry(archive))
          .ifPresent(
              renewed -> Main.warn("the source's last snapshot was about to expire, and is kept as "
                  + renewed.id() + " until " + Times.show(renewed.record().expiry())));
    } catch (IOException e) {
      Main.warn("the source's last snapshot could not be kept from expiring: " + e.getMessage());
    }
  }

  private ToLongBiFunction<Long, List<SnapshotRecord>> expiry(OwnerOption.Open archive) {
    Integer chosen = days;
    return chosen == null
        ? archive.folder().ladder()::expiry
        : (now, earlier) -> now + chosen * Times.DAY;
  }

  private static Duration parsePeriod(String typed) {
    Matcher period = Pattern.compile("([1-9][0-9]{0,5}) ?([smhd])")
        .matcher(typed.strip().toLowerCase(Locale.ROOT));
    ConfigException.require(period.matches(), "--every must be such as 30s, 15m, 6h or 1d");
    return Duration.parse(
        (period.group(2).equals("d") ? "P" : "PT") + period.group(1) + period.group(2));
  }
}
