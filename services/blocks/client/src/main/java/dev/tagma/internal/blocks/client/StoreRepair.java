package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.EncodedBlock;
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
 * The repair of a whole block store, as {@code tagma blocks repair} runs it. It reads every written
 * block from every server that answers, and replaces what is missing, stale or corrupt. Of those
 * servers, the m+f with the lowest indices should hold fragments, and all should have the commit.
 *
 * <p>This also rebuilds a server that has lost its data. Clients may go on reading and writing
 * meanwhile. The Loft paper has no repair.
 */
public final class StoreRepair {
  /**
   * The most rewrites that are tried on one block. A rewrite's timestamp is above the writes that a
   * quorum has staged. A further rewrite is needed if the other servers have staged higher
   * timestamps, or if a write came in between.
   */
  private static final int MAX_REWRITES = 3;

  /** The most unreadable blocks that a repair tolerates. The next one makes it fail. */
  private static final int MAX_UNREADABLE = 10_000;
  /** The most skipped blocks that an outcome names. */
  private static final int MAX_SKIPPED = 10_000;

  /**
   * The most blocks that are rewritten on any one server's unconfirmed reports. A report of
   * abandoned writes is unconfirmed if f or fewer servers make it, so that all of them may be
   * Byzantine.
   */
  private static final long MAX_UNCONFIRMED = 16_384;

  /** What a repair does about the damage that it finds. */
  public enum Mode {
    /** Only counts the damage. Its reads may still write back, as any read may. */
    CHECK,
    /** Gives servers the fragments and commits that they lack. */
    REPAIR,
    /**
     * Repairs, and also rewrites each block that has abandoned writes, which makes the servers drop
     * those writes.
     */
    REWRITE
  }

  /**
   * What a repair has found and done.
   *
   * @param blocks how many blocks were checked
   * @param damaged for each server, how many of its blocks were missing, stale or corrupt
   * @param repaired for each server, how many of its damaged blocks were repaired
   * @param rewritten how many blocks were rewritten
   * @param unreadable the blocks that could not be read. While there are any, no server's rebuild
   *     ends
   * @param skipped the blocks that still have unfinished writes or an unfinished rewrite, each with
   *     the reason
   * @param absent the servers that missed some or all of the repair, each with the reason
   * @param rebuilt the servers that had lost their data, and now serve again
   */
  public record Outcome(
      long blocks,
      Map<Integer, Long> damaged,
      Map<Integer, Long> repaired,
      long rewritten,
      List<BlockId> unreadable,
      Map<BlockId, String> skipped,
      Map<Integer, String> absent,
      Set<Integer> rebuilt) {}

  private final BlockClientCore core;
  private final Mode mode;
  private final VolumeCatalogue catalogue;
  private final Deque<String> volumes;
  private final IntConsumer progressPercent;
  private final Consumer<Outcome> then;
  private final Consumer<BlockFailure> otherwise;
  /** The servers that have taken part in the whole repair so far. */
  private final Set<Integer> present = new TreeSet<>();

  private final Map<Integer, String> absent = new TreeMap<>();
  /**
   * For each server that has lost its data, the request that ends its rebuild once all blocks are
   * repaired.
   */
  private final Map<Integer, BlockRequest> endRebuildRequests = new TreeMap<>();

  private final Map<Integer, Long> damaged = new TreeMap<>();
  private final Map<Integer, Long> repaired = new TreeMap<>();
  private final List<BlockId> unreadable = new ArrayList<>();
  private final Map<BlockId, String> skipped = new LinkedHashMap<>();

  /**
   * For each server, how many more blocks may be rewritten on its report of abandoned writes when f
   * or fewer servers make that report.
   */
  private final Map<Integer, Long> unconfirmedLeft = new TreeMap<>();

  private long expectedBlocks = 1;
  private long blocks;
  private long rewritten;

  public StoreRepair(
      BlockClientCore core,
      Mode mode,
      VolumeCatalogue catalogue,
      IntConsumer progressPercent,
      Consumer<Outcome> then,
      Consumer<BlockFailure> otherwise) {
    this.core = core;
    this.mode = mode;
    this.catalogue = catalogue;
    volumes = new ArrayDeque<>(catalogue.names());
    this.progressPercent = progressPercent;
    this.then = then;
    this.otherwise = otherwise;
  }

  public void start() {
    ServerStatuses.poll(core, this::begin, otherwise);
  }

  private void begin(ServerStatuses serverStatuses) {
    absent.putAll(serverStatuses.silent());
    serverStatuses.statuses().forEach((server, status) -> {
      present.add(server);
      unconfirmedLeft.put(server, Math.min(status.staged(), MAX_UNCONFIRMED));
      expectedBlocks = Math.max(expectedBlocks, status.blocks());
      if (status.rebuilding()) {
        endRebuildRequests.put(
            server, new BlockRequest.EndRebuild(status.lossId(), catalogue.digest()));
      }
    });
    nextVolume();
  }

  /**
   * Starts on the next volume. After the last volume, it ends the rebuilds that are complete, and
   * reports the outcome.
   */
  private void nextVolume() {
    String volume = volumes.poll();
    if (volume != null) {
      WrittenBlockWalker.BlockAction action = (block, done, failed) -> {
        blocks++;
        progressPercent.accept((int) Math.min(99, 100.0 * blocks / expectedBlocks));
        new BlockCheck(block, done, failed).read();
      };
      new WrittenBlockWalker(
              core,
              new BlockId(volume, 0),
              catalogue.blockCount(volume),
              mode == Mode.REWRITE,
              action,
              this::nextVolume,
              otherwise)
          .advance();
      return;
    }
    endRebuildRequests
        .keySet()
        .removeIf(
            server -> mode == Mode.CHECK || !unreadable.isEmpty() || absent.containsKey(server));
    new ServerPoll<>(core, endRebuildRequests, BlockReply.Done.class)
        .run(
            rebuilt -> {
              endRebuildRequests.keySet().stream()
                  .filter(server -> !rebuilt.containsKey(server))
                  .forEach(
                      server -> leaveOut(
                          server,
                          "it did not end its rebuild; does its blocks.yaml list the same volumes and roles?"));
              then.accept(new Outcome(
                  blocks,
                  damaged,
                  repaired,
                  rewritten,
                  unreadable,
                  skipped,
                  absent,
                  rebuilt.keySet()));
            },
            otherwise);
  }

  private void leaveOut(int server, String why) {
    present.remove(server);
    absent.putIfAbsent(server, why);
  }

  /**
   * The part of a repair that deals with one block: it reads the block, repairs its damage, and
   * rewrites it if necessary.
   */
  private final class BlockCheck {
    private final BlockId block;
    private final Runnable done;
    private final Consumer<BlockFailure> failed;
    private final Set<Integer> damagedHere = new TreeSet<>();
    private final Set<Integer> unrepaired = new TreeSet<>();
    /**
     * The servers whose reports of abandoned writes in this block have been believed, though f or
     * fewer servers made them. Each has been counted once against {@code unconfirmedLeft}.
     */
    private final Set<Integer> chargedServers = new TreeSet<>();

    private int rewrites;
    private boolean wasRewritten;

    BlockCheck(BlockId block, Runnable done, Consumer<BlockFailure> failed) {
      this.block = block;
      this.done = done;
      this.failed = failed;
    }

    void read() {
      Set<Integer> examined = new TreeSet<>(present);
      new ReadOperation(core, block, examined)
          .run(
              readResult -> {
                examined.stream()
                    .filter(server -> !readResult.firstReplies().containsKey(server))
                    .forEach(server -> leaveOut(server, core.whySilent(server)));
                repairIfDamaged(readResult);
              },
              why -> {
                if (mayRewrite() && !isClosedOrLacksQuorum()) {
                  readForRewrite();
                } else {
                  cannotRead(why);
                }
              });
    }

    private void readForRewrite() {
      ReadOperation.forRewrite(core, block, new TreeSet<>(present))
          .run(
              readResult -> {
                if (readResult.firstReplies().values().stream()
                    .anyMatch(BlockReply.ReadResult::hasAbandonedWrites)) {
                  rewrite(readResult, false);
                } else {
                  // No server reports abandoned writes, so the block is being written and needs no
                  // rewrite. Read it once more.
                  rewrites = MAX_REWRITES;
                  read();
                }
              },
              this::cannotRead);
    }

    private boolean mayRewrite() {
      return mode == Mode.REWRITE && rewrites < MAX_REWRITES;
    }

    private boolean isClosedOrLacksQuorum() {
      return core.isClosed() || core.connected().size() < core.codeParams.quorum();
    }

    private void rewrite(ReadOperation.Result readResult, boolean needsAll) {
      rewrites++;
      RewriteOperation rewriting = new RewriteOperation(core, block, readResult.chosen(), needsAll);
      Consumer<String> onGiveUp = why -> {
        if (isClosedOrLacksQuorum()) {
          failed.accept(new BlockFailure(why, false).forBlock(block));
        } else if (needsAll && !rewriting.mayHaveFenced()) {
          skip(why);
        } else if (mayRewrite()) {
          // A write may have been committed after the read, when some servers had already set
          // fences. Only a rewrite of that newer write gets every server past its fence.
          readForRewrite();
        } else {
          read();
        }
      };
      rewriting.run(
          refusal -> refusal.ifPresentOrElse(onGiveUp, () -> {
            rewritten += wasRewritten ? 0 : 1;
            wasRewritten = true;
            read();
          }),
          why -> onGiveUp.accept(why.reason()));
    }

    /**
     * Records the block as unreadable and goes on, so that one lost block does not stop the repair
     * of the others. The repair fails only if the client is closed or has no quorum, or if too many
     * blocks are unreadable.
     */
    private void cannotRead(BlockFailure why) {
      if (isClosedOrLacksQuorum() || unreadable.size() == MAX_UNREADABLE) {
        failed.accept(why.forBlock(block));
      } else {
        unreadable.add(block);
        end();
      }
    }

    private void repairIfDamaged(ReadOperation.Result readResult) {
      Set<Integer> intendedHolders = present.stream()
          .limit(core.codeParams.quorum())
          .collect(Collectors.toCollection(TreeSet::new));
      Set<Integer> needingRepair = findServersNeedingRepair(readResult, intendedHolders);
      damagedHere.addAll(needingRepair);
      unrepaired.retainAll(absent.keySet());
      unrepaired.addAll(needingRepair);
      if (needingRepair.isEmpty() || mode == Mode.CHECK) {
        freeUnfinished(readResult, Set.of());
        return;
      }
      new BlockRepair(core, block, readResult.chosen(), intendedHolders, needingRepair)
          .run(
              result -> {
                unrepaired.removeAll(result.repaired());
                result
                    .failed()
                    .forEach(
                        server -> leaveOut(server, "it did not accept the repair of " + block));
                freeUnfinished(readResult, result.fenced());
              },
              failed);
    }

    /**
     * Deals with the block's abandoned writes or unfinished rewrite, if it has any. In the mode
     * {@code REWRITE} it rewrites the block. If the block needs a rewrite and cannot get one, it is
     * recorded as skipped. This comes after the block's repair, because a rewrite's fence would
     * keep a lagging server from accepting the commit that it lacks.
     */
    private void freeUnfinished(ReadOperation.Result readResult, Set<Integer> fenced) {
      List<Integer> reporters = readResult.firstReplies().entrySet().stream()
          .filter(answer -> mode == Mode.REWRITE && answer.getValue().hasAbandonedWrites())
          .map(Map.Entry::getKey)
          .toList();
      boolean needsRewrite = !fenced.isEmpty() || reporters.size() > core.codeParams.f();
      if (mayRewrite() && (needsRewrite || acceptsUnconfirmedReport(reporters))) {
        if (present.size() == core.codeParams.servers()) {
          rewrite(readResult, true);
        } else {
          skip("a rewrite needs every server");
        }
      } else if (needsRewrite) {
        skip(
            fenced.isEmpty()
                ? "it still has unfinished writes"
                : "a rewrite of it is unfinished at servers " + fenced);
      } else {
        end();
      }
    }

    /**
     * Returns whether to rewrite the block although f or fewer servers report abandoned writes, so
     * that all the reports may be false. Each server is believed for at most as many blocks as it
     * reported staged writes when the repair began.
     */
    private boolean acceptsUnconfirmedReport(List<Integer> servers) {
      for (int server : servers) {
        if (!chargedServers.contains(server)
            && unconfirmedLeft.merge(server, -1L, Long::sum) >= 0) {
          chargedServers.add(server);
        }
      }
      return servers.stream().anyMatch(chargedServers::contains);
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
        if (!unrepaired.contains(server)) {
          repaired.merge(server, 1L, Long::sum);
        }
      }
      done.run();
    }

    /**
     * Returns the servers that lack the chosen version's commit, or a sound fragment that they
     * should have. Any server that holds a corrupt fragment is also added to
     * {@code intendedHolders}, so that its fragment is replaced.
     */
    private Set<Integer> findServersNeedingRepair(
        ReadOperation.Result readResult, Set<Integer> intendedHolders) {
      WriteTimestamp timestamp = readResult.chosen().timestamp;
      Optional<EncodedBlock> encoded = readResult.chosen().encoded();
      Set<Integer> needingRepair = new TreeSet<>();
      readResult.firstReplies().forEach((server, answer) -> {
        WriteTimestamp reported = answer.latest().timestamp();
        boolean lacksFragment = reported.equals(timestamp)
            && encoded.isPresent()
            && answer
                .fragment()
                .map(fragment -> !fragment.isSameAs(encoded.get().storedFragmentOf(server)))
                .orElse(intendedHolders.contains(server));
        if (present.contains(server) && (lacksFragment || timestamp.isAfter(reported))) {
          needingRepair.add(server);
          if (lacksFragment) {
            intendedHolders.add(server);
          }
        }
      });
      return needingRepair;
    }
  }
}
