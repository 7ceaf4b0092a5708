package dev.tagma.internal.execution.machine;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * A test service that uses each command as the seed of a small random program. The programs work on
 * a few keys, which are often prefixes of each other. A command's result is a hash of all that it
 * saw. Each value is written under two keys, so that a command which saw only half of another
 * command's writes is detected.
 */
final class RandomProgramService implements Service {
  /** The suffixes of the two keys under which each value is written. */
  private static final List<Bytes> HALVES = List.of(Bytes.utf8("0"), Bytes.utf8("1"));

  private enum Kind {
    GET,
    PUT,
    DELETE,
    SCAN,
    CLEAR
  }

  private record Step(Kind kind, Bytes key) {}

  /**
   * Whether some footprints are wrong, and some results are so large that they cut an envelope
   * short.
   */
  private final boolean withFaults;

  volatile boolean sawPartialWrites;

  RandomProgramService(boolean withFaults) {
    this.withFaults = withFaults;
  }

  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    Encoder seen = new Encoder()
        .number(tx.time().toEpochMilli())
        .text(tx.client().name())
        .fixed64(tx.random().nextLong());
    for (Step step : program(command)) {
      try {
        run(step, tx, seen);
      } catch (RuntimeException swallowed) {
        seen.text("a careless service goes on");
      }
    }
    int ending = random(command).nextInt(200);
    if (ending < 10) {
      throw new IllegalStateException(Digest.of(seen).toString());
    }
    return withFaults && ending < 13
        ? Bytes.of(new byte[Limits.PAYLOAD_BYTES + ending - 11])
        : Digest.of(seen).toBytes();
  }

  @Override
  public Bytes query(Bytes query, State state) {
    return state.get(program(query).get(0).key().concat(HALVES.get(0))).orElse(Bytes.EMPTY);
  }

  @Override
  public Footprint footprint(Bytes command) {
    int mistake = withFaults ? random(command.concat(command)).nextInt(60) : -1;
    switch (mistake) {
      case 0 -> throw new StackOverflowError();
      case 1 -> {
        return null;
      }
      case 2 -> {
        return Footprint.everything();
      }
      default -> {}
    }
    Footprint footprint = Footprint.nothing();
    for (Step step :
        program(command).subList(mistake > 50 ? 1 : 0, program(command).size())) {
      boolean writes =
          step.kind() != Kind.GET && step.kind() != Kind.SCAN && mistake != 3 && mistake != 4;
      if (step.kind() == Kind.SCAN || step.kind() == Kind.CLEAR) {
        footprint =
            writes ? footprint.writingPrefix(step.key()) : footprint.readingPrefix(step.key());
        continue;
      }
      for (Bytes half : mistake == 5 ? HALVES.subList(0, 1) : HALVES) {
        footprint = writes
            ? footprint.writing(step.key().concat(half))
            : footprint.reading(step.key().concat(half));
      }
    }
    return footprint;
  }

  private void run(Step step, Transaction tx, Encoder seen) {
    List<Bytes> keys = HALVES.stream().map(step.key()::concat).toList();
    switch (step.kind()) {
      case GET -> {
        Optional<Bytes> value = tx.get(keys.get(0));
        if (!value.equals(tx.get(keys.get(1)))) {
          sawPartialWrites = true;
        }
        seen.bytes(value.orElse(Bytes.EMPTY));
      }
      case PUT -> keys.forEach(key -> tx.put(key, Digest.of(seen).toBytes()));
      case DELETE -> keys.forEach(tx::delete);
      case SCAN ->
        tx.scan(step.key()).forEach(entry -> seen.bytes(entry.getKey()).bytes(entry.getValue()));
      case CLEAR -> tx.scan(step.key()).forEach(entry -> tx.delete(entry.getKey()));
    }
  }

  private static List<Step> program(Bytes command) {
    SplittableRandom random = random(command).split();
    List<Kind> kinds = List.of(
        Kind.GET, Kind.GET, Kind.PUT, Kind.PUT, Kind.PUT, Kind.DELETE, Kind.SCAN, Kind.CLEAR);
    return Stream.generate(() -> new Step(
            kinds.get(random.nextInt(kinds.size())),
            Bytes.utf8("" + (char) random.nextInt('a', 'e') + (char) random.nextInt('a', 'c')
                    + (char) random.nextInt('a', 'c'))
                .slice(0, random.nextInt(1, 4))))
        .limit(random.nextInt(1, 4))
        .toList();
  }

  private static SplittableRandom random(Bytes command) {
    return new SplittableRandom(command.hashCode());
  }
}
