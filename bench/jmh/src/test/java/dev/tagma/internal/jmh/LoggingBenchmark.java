package dev.tagma.internal.jmh;

import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;

/** A benchmark of appending one record to the write-ahead log and syncing it. */
public class LoggingBenchmark extends ClusterFolderBenchmark {
  @Param({"256", "65536"})
  public int recordBytes;

  @Param
  public Durability durability;

  private List<byte[]> records;
  private Log log;

  @Override
  List<AutoCloseable> open() throws IOException {
    records = List.of(new byte[recordBytes]);
    Disk disk = new FileDisk(Files.createDirectory(folder.resolve("log")));
    Log.create(disk, cluster.digest(), 1);
    log = Log.open(
        disk,
        new Log.Settings(cluster.digest(), durability, "boot", Log.SEGMENT_BYTES),
        (address, record) -> {});
    return List.of(log);
  }

  @Benchmark
  public void appendAndSync() throws IOException {
    log.append(records);
    log.sync();
    log.dropBefore(log.end());
  }
}
