package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.Collectors;

/**
 * Reads every written block from every server, and mends what is missing, stale or corrupt. The
 * first m+f servers that answer get pieces, and all get the commit. That also rebuilds a server
 * which has lost its data. Clients may go on meanwhile.
 */
public final class Repair {
  /**
   * A rewrite outranks what a quorum has staged. It can take another to pass the rest, or if a
   * write came between.
   */
  private static final int MAX_REWRITES = 3;

  private static final int MAX_UNREADABLE = 10_000;
  private static final int MAX_SKIPPED = 10_000;

  /** How many blocks are rewritten on the word of one server, which may lie. */
  private static final long MAX_UNCONFIRMED = 16_384;

  /** How far it goes. */
  public enum Mode {
    /** Only counts, though a read may write back. */
    CHECK,
    MEND,
    /** Also writes blocks again that have abandoned writes, which drops those. */
    REWRITE
  }

  /**
   * What it found. Counts are of blocks, by server.
   *
   * @param unreadable while there are any, no rebuild ends
   * @param skipped why each block keeps its unfinished writes, or its unfinished rewrite
   * @param absent why each server that missed some or all of it did so
   * @param rebuilt the servers that had lost their data, and serve again
   */
  public record Outcome(
      long blocks,
      Map<Integer, Long> damaged,
      Map<Integer, Long> mended,
      long rewritten,
      List<BlockId> unreadable,
      Map<BlockId, String> skipped,
      Map<Integer, String> absent,
      Set<Integer> rebuilt) {}

  private final Exchange exchange;
  private final Mode mode;
  private final Catalogue catalogue;
  private final Deque<String> volumes;
  private final IntConsumer percent;
  private final Consumer<Outcome> then;
  private final Consumer<Failure> otherwise;
  private final Set<Integer> present = new TreeSet<>();
  private final Map<Integer, String> absent = new TreeMap<>();
  private final Map<Integer, Request> rebuilding = new TreeMap<>();
  private final Map<Integer, Long> damaged = new TreeMap<>();
  private final Map<Integer, Long> mended = new TreeMap<>();
  private final List<BlockId> unreadable = new ArrayList<>();
  private final Map<BlockId, String> skipped = new LinkedHashMap<>();

  /** How many more blocks may be rewritten on the word of each server. */
  private final Map<Integer, Long> unconfirmedLeft = new TreeMap<>();

  private long expectedBlocks = 1;
  private long blocks;
  private long rewritten;

  public Repair(
      Exchange exchange,
      Mode mode,
      Catalogue catalogue,
      IntConsumer percent,
      Consumer<Outcome> then,
      Consumer<Failure> otherwise) {
    this.exchange = exchange;
    this.mode = mode;
    this.catalogue = catalogue;
    volumes = new ArrayDeque<>(catalogue.names());
    this.percent = percent;
    this.then = then;
    this.otherwise = otherwise;
  }

  public void start() {
    Census.take(exchange, this::begin, otherwise);
  }

  private void begin(Census census) {
    absent.putAll(census.silent());
    census.conditions().forEach((server, condition) -> {
      present.add(server);
      unconfirmedLeft.put(server, Math.min(condition.staged(), MAX_UNCONFIRMED));
      expectedBlocks = Math.max(expectedBlocks, condition.blocks());
      if (condition.rebuilding()) {
        rebuilding.put(server, new Request.Rebuilt(condition.loss(), catalogue.digest()));
      }
    });
    nextVolume();
  }

  private void nextVolume() {
    String volume = volumes.poll();
    if (volume != null) {
      Sweep.Work work = (block, done, failed) -> {
        blocks++;
        percent.accept((int) Math.min(99, 100.0 * blocks / expectedBlocks));
        new Examination(block, done, failed).read();
      };
      new Sweep(
              exchange,
              new BlockId(volume, 0),
              catalogue.blocks(volume),
              mode == Mode.REWRITE,
              work,
              this::nextVolume,
              otherwise)
          .advance();
      return;
    }
    rebuilding
        .keySet()
        .removeIf(
            server -> mode == Mode.CHECK || !unreadable.isEmpty() || absent.containsKey(server));
    new Polling<>(exchange, rebuilding, Reply.Done.class)
        .run(
            rebuilt -> {
              rebuilding.keySet().stream()
                  .filter(server -> !rebuilt.containsKey(server))
                  .forEach(
                      server -> giveUp(
                          server,
                          "it did not end its rebuild; does its blocks.yaml list the same volumes and roles?"));
              then.accept(new Outcome(
                  blocks,
                  damaged,
                  mended,
                  rewritten,
                  unreadable,
                  skipped,
                  absent,
                  rebuilt.keySet()));
            },
            otherwise);
  }

  private void giveUp(int server, String why) {
    present.remove(server);
    absent.putIfAbsent(server, why);
  }

  /** The work on one block. */
  private final class Examination {
    private final BlockId block;
    private final Runnable done;
    private final Consumer<Failure> failed;
    private final Set<Integer> damagedHere = new TreeSet<>();
    private final Set<Integer> unmended = new TreeSet<>();
    private final Set<Integer> believed = new TreeSet<>();
    private int rewrites;
    private boolean wasRewritten;

    Examination(BlockId block, Runnable done, Consumer<Failure> failed) {
      this.block = block;
      this.done = done;
      this.failed = failed;
    }

    void read() {
      Set<Integer> examined = new TreeSet<>(present);
      new Reading(exchange, block, examined)
          .run(
              found -> {
                examined.stream()
                    .filter(server -> !found.answers().containsKey(server))
                    .forEach(server -> giveUp(server, exchange.whySilent(server)));
                judge(found);
              },
              why -> {
                if (mayRewrite() && !isCutOff()) {
                  readForRewrite();
                } else {
                  cannotRead(why);
                }
              });
    }

    private void readForRewrite() {
      Reading.forRewrite(exchange, block, new TreeSet<>(present))
          .run(
              found -> {
                if (found.answers().values().stream().anyMatch(Reply.Found::staging)) {
                  rewrite(found, false);
                } else {
                  // The block is being written, which leaves nothing to do.
                  rewrites = MAX_REWRITES;
                  read();
                }
              },
              this::cannotRead);
    }

    private boolean mayRewrite() {
      return mode == Mode.REWRITE && rewrites < MAX_REWRITES;
    }

    private boolean isCutOff() {
      return exchange.isClosed() || exchange.connected().size() < exchange.shape.quorum();
    }

    private void rewrite(Reading.Result found, boolean needsAll) {
      rewrites++;
      Rewriting rewriting = new Rewriting(exchange, block, found.chosen(), needsAll);
      Consumer<String> gaveUp = why -> {
        if (isCutOff()) {
          failed.accept(new Failure(why, false).at(block));
        } else if (needsAll && !rewriting.mayHaveFenced()) {
          skip(why);
        } else if (mayRewrite()) {
          // A write came between, and only a rewrite of that one takes every server past the
          // fences.
          readForRewrite();
        } else {
          read();
        }
      };
      rewriting.run(
          refusal -> refusal.ifPresentOrElse(gaveUp, () -> {
            rewritten += wasRewritten ? 0 : 1;
            wasRewritten = true;
            read();
          }),
          why -> gaveUp.accept(why.reason()));
    }

    /** One block that is beyond repair must not keep the rest from it. */
    private void cannotRead(Failure why) {
      if (isCutOff() || unreadable.size() == MAX_UNREADABLE) {
        failed.accept(why.at(block));
      } else {
        unreadable.add(block);
        end();
      }
    }

    private void judge(Reading.Result found) {
      Set<Integer> keepers = present.stream()
          .limit(exchange.shape.quorum())
          .collect(Collectors.toCollection(TreeSet::new));
      Set<Integer> needy = needy(found, keepers);
      damagedHere.addAll(needy);
      unmended.retainAll(absent.keySet());
      unmended.addAll(needy);
      if (needy.isEmpty() || mode == Mode.CHECK) {
        freeUnfinished(found, Set.of());
        return;
      }
      new Mending(exchange, block, found.chosen(), keepers, needy)
          .run(
              result -> {
                unmended.removeAll(result.mended());
                result.failed().forEach(server -> giveUp(server, "it did not take " + block));
                freeUnfinished(found, result.fenced());
              },
              failed);
    }

    /** Comes after the mending, since a fence would keep a server that lags from catching up. */
    private void freeUnfinished(Reading.Result found, Set<Integer> fenced) {
      List<Integer> staging = found.answers().entrySet().stream()
          .filter(answer -> mode == Mode.REWRITE && answer.getValue().staging())
          .map(Map.Entry::getKey)
          .toList();
      boolean isDue = !fenced.isEmpty() || staging.size() > exchange.shape.f();
      if (mayRewrite() && (isDue || takesWordOf(staging))) {
        if (present.size() == exchange.shape.servers()) {
          rewrite(found, true);
        } else {
          skip("a rewrite needs every server");
        }
      } else if (isDue) {
        skip(
            fenced.isEmpty()
                ? "it still has unfinished writes"
                : "a rewrite of it is unfinished at servers " + fenced);
      } else {
        end();
      }
    }

    /** Believes up to f servers for no more blocks than they had staged writes at the start. */
    private boolean takesWordOf(List<Integer> servers) {
      for (int server : servers) {
        if (!believed.contains(server) && unconfirmedLeft.merge(server, -1L, Long::sum) >= 0) {
          believed.add(server);
        }
      }
      return servers.stream().anyMatch(believed::contains);
    }

    private void skip(String why) {
      if (skipped.size() < MAX_SKIPPED) {
        skipped.put(block, why);
      }
      end();
    }

    private void end() {
      for (int server : damagedHere) {
        damaged.merge(server, 1L, Long::sum);
        if (!unmended.contains(server)) {
          mended.merge(server, 1L, Long::sum);
        }
      }
      done.run();
    }

    /** Adds to the keepers any other server that holds a corrupt piece. */
    private Set<Integer> needy(Reading.Result found, Set<Integer> keepers) {
      Stamp stamp = found.chosen().stamp;
      Optional<Content> content = found.chosen().content();
      Set<Integer> needy = new TreeSet<>();
      found.answers().forEach((server, answer) -> {
        Stamp reported = answer.latest().stamp();
        boolean lacksPiece = reported.equals(stamp)
            && content.isPresent()
            && answer
                .piece()
                .map(piece -> !piece.isSameAs(content.get().pieceOf(server)))
                .orElse(keepers.contains(server));
        if (present.contains(server) && (lacksPiece || stamp.isAfter(reported))) {
          needy.add(server);
          if (lacksPiece) {
            keepers.add(server);
          }
        }
      });
      return needy;
    }
  }
}
