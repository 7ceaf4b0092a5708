package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.backup.SampleBackups;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.replica.peer.AdminMessage;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests how a chain of epochs is put together from the answers of correct and faulty replicas. */
class EpochFetcherTest {
  private static final List<Bytes> GARBAGE = List.of(Bytes.utf8("garbage"));

  @TempDir
  Path folder;

  private EpochChain ours;
  private EpochChain theirs;

  @BeforeEach
  void makeTwoChains() throws IOException {
    ours = new SampleBackups(folder.resolve("c")).grow(5);
    theirs = new SampleBackups(folder.resolve("d")).grow(5);
  }

  @Test
  void epochZeroIsTakenOnlyOnTheWordOfFPlusOne() {
    List<List<Bytes>> answers =
        new ArrayList<>(List.of(records(theirs, 0), GARBAGE, List.of(), records(ours, 0)));
    assertThat(EpochFetcher.firstEpoch(answers, 1)).isEmpty();

    answers.add(records(ours, 0));
    assertThat(EpochFetcher.firstEpoch(answers, 1)).contains(ours.first());
  }

  @Test
  void falseAndShortAnswersDoNotHideACorrectOne() {
    List<Bytes> correct = records(ours, 1);
    List<List<Bytes>> answers = List.of(
        records(theirs, 1), GARBAGE, List.of(correct.get(0), correct.get(0)), List.of(), correct);

    assertThat(EpochFetcher.extend(EpochChain.of(ours.first()), answers, 4).current())
        .isEqualTo(ours.configAt(4));
  }

  @Test
  void anAnswerIsLimitedAndTheNextGoesOnFromIt() throws IOException {
    EpochChain chain = new SampleBackups(folder.resolve("e")).grow(1_030);
    List<Bytes> first = records(chain, 1);
    EpochChain part = EpochFetcher.extend(EpochChain.of(chain.first()), List.of(first), 1_030);

    assertThat(first).hasSize(1_024);
    assertThat(EpochFetcher.extend(part, List.of(records(chain, 1_025)), 1_030).current())
        .isEqualTo(chain.current());
    assertThat(records(chain, Decoder.NUMBER_LIMIT - 1)).isEmpty();
  }

  /** Returns the records in a replica's answer, after encoding and decoding it. */
  private static List<Bytes> records(EpochChain epochs, long from) {
    return AdminMessage.readIf(
            new Decoder(AdminMessage.EpochRecords.of(epochs, from).encode()),
            AdminMessage.EpochRecords.class)
        .orElseThrow()
        .records();
  }
}
