package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import java.util.Set;
import java.util.TreeSet;

/**
 * The repair of one block. It takes the version that a read has returned, and sends it to the
 * servers that lack its fragment or its commit. The Loft paper has no repair.
 */
final class BlockRepair extends QuorumOperation<BlockRepair.Result> {
  /**
   * The result of a block's repair.
   *
   * @param repaired the servers that have accepted what they lacked
   * @param fenced the servers that have refused the commit, because they have prepared a rewrite
   *     with a later timestamp (their fence) and accept no commit below it
   * @param failed the other servers that were not repaired, or that delayed the repair by not
   *     answering
   */
  record Result(Set<Integer> repaired, Set<Integer> fenced, Set<Integer> failed) {}

  private final Set<Integer> intendedHolders;
  private final Set<Integer> needingRepair;
  private final WriteBack writeBack;
  private final Set<Integer> failedServers = new TreeSet<>();
  private boolean softTimedOut;

  /**
   * Creates a repair, which sends the commit to all servers.
   *
   * @param intendedHolders the servers that should hold fragments, normally a quorum. They are
   *     asked for prepare acks first
   * @param needingRepair the servers that lack the commit or a sound fragment
   */
  BlockRepair(
      BlockClientCore core,
      BlockId block,
      ReadCandidate chosen,
      Set<Integer> intendedHolders,
      Set<Integer> needingRepair) {
    super(core, true);
    this.intendedHolders = intendedHolders;
    this.needingRepair = needingRepair;
    writeBack = new WriteBack(this, block, chosen, this::advance);
  }

  @Override
  void begin() {
    advance();
  }

  @Override
  void onSoftTimeout() {
    if (softTimedOut) {
      conclude();
    } else {
      softTimedOut = true;
      intendedHolders.stream().filter(this::awaits).forEach(failedServers::add);
      advance();
    }
  }

  private void advance() {
    if (!needingRepair.stream().allMatch(this::isRepaired)) {
      writeBack.advance(intendedHolders);
      if (softTimedOut || !awaitsAny()) {
        writeBack.advance(codeParams.everyServer());
      }
      if (awaitsAny()) {
        return;
      }
    }
    conclude();
  }

  /**
   * Returns whether a server has committed the write and, if it should hold a fragment, has also
   * prepared it.
   */
  private boolean isRepaired(int server) {
    return writeBack.commitRound.committed().contains(server)
        && (!intendedHolders.contains(server) || writeBack.commitRound.acks().containsKey(server));
  }

  private void conclude() {
    Set<Integer> repaired = new TreeSet<>();
    needingRepair.forEach(server -> (isRepaired(server) ? repaired : failedServers).add(server));
    failedServers.removeAll(repaired);
    Set<Integer> fenced = new TreeSet<>(failedServers);
    fenced.retainAll(writeBack.commitRound.fenced());
    failedServers.removeAll(fenced);
    finish(new Result(repaired, fenced, failedServers));
  }
}
