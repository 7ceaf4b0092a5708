package dev.tagma.internal.compare.load;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.bench.CallRun;
import dev.tagma.internal.bench.YcsbWorkload;
import dev.tagma.kv.KvClient;
import java.nio.file.Path;

/** The clients that put load on Tagma. Each is given a client's folder. */
final class TagmaClients {
  private TagmaClients() {}

  /** Uses only the public API, so that it also runs with the jars of an earlier release. */
  static CallRun.Client empty(String folder) {
    TagmaClient client = TagmaClient.connect(Path.of(folder));
    return () -> client.submit(Bytes.EMPTY);
  }

  static CallRun.Client writes(String folder, int keys) {
    KvClient client = KvClient.connect(Path.of(folder));
    return () -> client.put(Bytes.of(Writes.randomKey(keys)), Bytes.of(Writes.randomValue()));
  }

  /** Writes the records first. */
  static CallRun.Client ycsbA(String folder, int records) {
    TagmaClient client = TagmaClient.connect(Path.of(folder));
    YcsbWorkload workload = new YcsbWorkload(YcsbWorkload.Mix.A, records, "");
    workload.prepare(client);
    return () -> workload.call(client);
  }
}
