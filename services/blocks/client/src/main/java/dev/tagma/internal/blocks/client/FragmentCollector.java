package dev.tagma.internal.blocks.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.blocks.coding.FingerprintedCrossChecksum;
import dev.tagma.internal.blocks.coding.FragmentProof;
import dev.tagma.internal.blocks.coding.StoredFragment;
import dev.tagma.internal.codec.Digest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A reader's collection of the fragments of one version of a block. It verifies each fragment, and
 * decodes the block as soon as it can (Loft paper, section 3.3.3, {@code c_find_block}).
 */
final class FragmentCollector {
  private final BlockClientCore core;

  /** The fragments that match their own proofs, by server. */
  private final Map<Integer, StoredFragment> verified = new TreeMap<>();

  /** The block's m data fragments, or null until the block has been decoded. */
  private @Nullable List<byte[]> data;

  private @Nullable FingerprintedCrossChecksum checksum;

  FragmentCollector(BlockClientCore core) {
    this.core = core;
  }

  boolean has(int server) {
    return verified.containsKey(server);
  }

  boolean isComplete() {
    return data != null;
  }

  /**
   * Verifies a server's fragment and tries to decode the block. The caller must have checked that
   * the fragment's checksum has this version's digest.
   */
  void add(int server, StoredFragment fragment) {
    FragmentProof proof = fragment.proof();
    if (has(server)) {
      return;
    }
    if (proof.allHashes().isEmpty()
        ? !core.coder.isConsistent(proof.checksum(), server, fragment.bytes())
        : !proof.allHashes().get(server).equals(Digest.of(fragment.bytes()))) {
      core.reportFault(server, "sent a corrupt fragment; run 'tagma blocks repair'");
      return;
    }
    verified.put(server, fragment);
    verified.values().stream().map(StoredFragment::proof).distinct().forEach(this::tryToDecode);
  }

  byte[] block() {
    return core.coder.join(requireNonNull(data));
  }

  EncodedBlock encoded() {
    return core.coder
        .encodeAndVerify(requireNonNull(checksum), requireNonNull(data))
        .orElseThrow();
  }

  /**
   * Returns the servers that have sent exactly the fragment and proof that they should hold. A
   * write-back need not send them any data.
   */
  Set<Integer> holders(EncodedBlock encoded) {
    return verified.keySet().stream()
        .filter(server ->
            encoded.storedFragmentOf(server).isSameAs(requireNonNull(verified.get(server))))
        .collect(Collectors.toSet());
  }

  /**
   * Tries to decode the block from the fragments that are consistent with the checksum, together
   * with the fragments that carry the given proof.
   *
   * <p>All correct servers that computed their fragments from the whole block have the same proof.
   * A Byzantine server can invent a list of hashes, so a block that is decoded with such a proof is
   * verified against the checksum.
   */
  private void tryToDecode(FragmentProof proof) {
    Map<Integer, byte[]> fragments = new HashMap<>();
    verified.forEach((server, fragment) -> {
      if (fragments.size() < core.codeParams.m()
          && (fragment.proof().allHashes().isEmpty() || fragment.proof().equals(proof))) {
        fragments.put(server, fragment.bytes());
      }
    });
    if (data == null && fragments.size() == core.codeParams.m()) {
      List<byte[]> decoded = core.coder.decode(fragments);
      if (proof.allHashes().isEmpty()
          || core.coder.encodeAndVerify(proof.checksum(), decoded).isPresent()) {
        data = decoded;
        checksum = proof.checksum();
      }
    }
  }
}
