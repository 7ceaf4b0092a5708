package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * An operation that lists the next page of the blocks of a volume that may have been written. A
 * write completes only after a quorum has prepared it, so if a quorum has no record of a block, no
 * write of that block has completed.
 */
final class WrittenBlockScan extends QuorumOperation<WrittenBlockScan.Page> {
  /**
   * The indices of the blocks in a range that may have been written.
   *
   * @param end the end of the range, exclusive. The page says nothing about the blocks from this
   *     index on
   */
  record Page(NavigableSet<Long> indices, long end) {
    boolean omits(long index) {
      return index < end && !indices.contains(index);
    }
  }

  private final BlockId from;
  private final long end;
  private final boolean includesUnconfirmed;
  private final List<Page> answers = new ArrayList<>();

  /**
   * Creates a scan of the blocks from {@code from} up to, but not including, the index {@code end}.
   *
   * @param includesUnconfirmed whether to wait for every connected server, and to include a block
   *     even if only one server has a record of it, as after an abandoned write
   */
  WrittenBlockScan(BlockClientCore core, BlockId from, long end, boolean includesUnconfirmed) {
    super(core, includesUnconfirmed);
    this.from = from;
    this.end = end;
    this.includesUnconfirmed = includesUnconfirmed;
  }

  @Override
  void begin() {
    for (int server : codeParams.everyServer()) {
      ask(
          server,
          new BlockRequest.ListBlocks(from),
          BlockReply.BlockList.class,
          page -> add(server, page.indices()),
          refusal -> advance());
    }
  }

  @Override
  void onSoftTimeout() {
    if (answers.size() < codeParams.quorum()) {
      return;
    }
    // A block is left out only if this many servers omit it. So the result covers only the range
    // that this many servers' pages cover.
    int omissionsNeeded = includesUnconfirmed ? answers.size() : codeParams.quorum();
    long covered =
        answers.stream().mapToLong(Page::end).sorted().toArray()[answers.size() - omissionsNeeded];
    finish(new Page(
        answers.stream()
            .flatMap(page -> page.indices().headSet(covered).stream())
            .filter(index ->
                answers.stream().filter(page -> page.omits(index)).count() < omissionsNeeded)
            .collect(Collectors.toCollection(TreeSet::new)),
        covered));
  }

  private void add(int server, List<Long> page) {
    NavigableSet<Long> listed = new TreeSet<>(page).tailSet(from.index(), true);
    if (listed.size() == page.size()) {
      answers.add(new Page(
          listed,
          listed.size() == BlockReply.BlockList.PAGE_SIZE
              ? Math.min(end, listed.last() + 1)
              : end));
    } else {
      core.reportFault(server, "listed blocks that it was not asked about");
    }
    advance();
  }

  /**
   * Tries to finish once no connected server has yet to answer, or sooner if all answers agree and
   * unconfirmed blocks are not wanted. If the answers differ it waits, because the remaining
   * servers may outvote a Byzantine server that lists every block.
   */
  private void advance() {
    if (!awaitsAny() || (!includesUnconfirmed && Set.copyOf(answers).size() == 1)) {
      onSoftTimeout();
    }
  }
}
