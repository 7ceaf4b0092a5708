package dev.tagma.internal.compare.contender;

import java.io.IOException;
import java.util.Map;

/** The running processes of one system. */
public interface Servers {
  /** Returns the system's name and version, such as {@code etcd 3.4.16}. */
  String version();

  /** Returns the processes by name. It throws if one has ended. */
  Map<String, ProcessHandle> processes() throws IOException;

  /** Returns the view that a Tagma cluster is in. Other systems do not tell, and return 0. */
  default long view() throws InterruptedException {
    return 0;
  }
}
