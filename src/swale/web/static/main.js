import "./actions.js";
import "./keyboard.js";
import "./navigation.js";
import { followLogs } from "./logs.js";
import { keepLive } from "./live.js";

keepLive();
followLogs();
