"""What people read after grading: exports, feedback, the class report and the formgrader."""
