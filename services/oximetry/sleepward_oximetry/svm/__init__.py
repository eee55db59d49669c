"""The stored support vector machines. They predict with numpy alone."""
